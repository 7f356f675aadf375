//! A dataset keeps its blobs on two nodes, through any one death, until it is deleted.

use std::time::Duration;

use taskgrove_protocol::api::{Request, Response};
use taskgrove_protocol::{Category, Collection, Payload};
use taskgrove_simulator::{Lab, Toy};

use crate::ms;

fn collect(contents: Option<Payload>) -> Request {
    let (category, name, title) = (Category::Dataset, "words".to_owned(), String::new());
    let new = Collection { category, name, version: 0, stored_ms: 0, title, bytes: 0, contents };
    Request::Collect(new.into())
}

#[test]
fn a_dataset_alone_keeps_its_blobs_from_being_swept() {
    let mut lab = Lab::with_nodes(4);
    let toy = Toy { blobs: true, ..Toy::new(4, ms(1)) };
    let (job, contents) = (lab.submit(&toy), toy.spec().input.clone());
    let blob = contents.blobs[0];
    let copies = |lab: &Lab| lab.running().filter(|&machine| lab.disk(machine).has(blob)).count();
    lab.finish(job);
    assert_eq!(lab.ask(collect(Some(contents.clone()))), Ok(Response::Done));
    assert_eq!(lab.ask(Request::Delete(job)), Ok(Response::Done));
    lab.wipe(lab.master());
    lab.run_for(Duration::from_mins(12));
    assert!(copies(&lab) >= 2);
    assert_eq!(lab.ask(Request::Missing(vec![blob])), Ok(Response::Blobs(Vec::new())));
    let found = lab.ask(Request::Collection(Category::Dataset, "words".into()));
    let Ok(Response::Collections(found)) = found else { panic!("{found:?}") };
    assert_eq!((found[0].version, &found[0].contents), (1, &Some(contents)));

    assert_eq!(lab.ask(collect(None)), Ok(Response::Done));
    lab.run_for(Duration::from_mins(12));
    assert_eq!(copies(&lab), 0);
    assert_eq!(lab.ask(Request::Missing(vec![blob])), Ok(Response::Blobs(vec![blob])));
}
