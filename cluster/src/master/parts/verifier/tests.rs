use super::*;
use crate::master::parts::rosters::Rosters;
use crate::master::parts::testing::{JOB, host, job, peer, spec, workers};

/// Hands in the `results` of one task in turn, each as a peer and its output. Peer 0 is a node, 1 is
/// admitted and 2 is a stranger, and the prototype has no `validate`. Returns the accepted output
/// and the liars, or else the queue that the task waits in.
fn verify(results: &[(u8, u8)]) -> Result<(u8, Vec<PeerId>), Queue> {
    let (host, ratings, path) = (&mut host(), &mut Ratings::default(), &Path::root());
    let (mut workers, mut rosters) = (workers(host, "Nas"), Rosters::default());
    let spec = taskgrove_protocol::Spec { is_open: true, ..spec() };
    let (roster, changes) = (rosters.join(JOB, &spec, 0), workers.take_changes());
    rosters.update(host, &workers, changes);
    let mut job = job(host, spec, roster);
    job.tree.on_divided(path, None, &host.ledger);
    let cx = Context::new(&job, &rosters, &workers);

    let (mut verifier, mut accepted) = (Verifier::default(), None);
    for &(number, output) in results {
        let (is_failed_row, took, log) = Default::default();
        let result = LeafResult {
            peer: peer(number),
            output: vec![output].into(),
            is_failed_row,
            took,
            log,
        };
        assert!(verifier.allows(cx, result.peer, path));
        accepted = verifier.on_result((host, ratings), cx, path, result);
        while let Some((_, decision)) = verifier.poll_decision(host, ratings, cx) {
            match decision {
                Decision::Validate => verifier.on_validated(&job, path, Outcome::Leaf),
                Decision::Accept(result) => accepted = Some(*result),
                Decision::Undecided | Decision::Nondeterministic(_) => {}
            }
        }
    }
    accepted.map(|it| (it.result.output.bytes[0], it.liars)).ok_or(verifier.wanted(JOB, path).queue)
}

#[test]
fn a_nodes_result_stands_alone_and_a_strangers_never_does() {
    assert_eq!(verify(&[(0, 7)]), Ok((7, Vec::new())));
    assert_eq!(verify(&[(2, 7)]), Err(Queue::Confirm));
    assert_eq!(verify(&[(2, 7), (0, 7)]), Ok((7, Vec::new())));
}

#[test]
fn a_volunteer_is_blamed_only_once_a_node_has_computed_twice() {
    assert_eq!(verify(&[(1, 8), (0, 7)]), Err(Queue::Check));
    assert_eq!(verify(&[(1, 8), (0, 7), (0, 7)]), Ok((7, vec![peer(1)])));
}
