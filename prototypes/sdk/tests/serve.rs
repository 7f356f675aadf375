//! A typed prototype's replies are the bytes that the ABI describes.

use taskgrove_sdk::{
    Blob, Child, Context, Function, Local, Merged, Prototype, Result, Split, serve,
};

/// Takes reciprocals, and adds them up unless its state says to go round again.
struct Reciprocals;

impl Prototype for Reciprocals {
    type Input = u8;
    type Output = Option<f64>;
    type State = bool;

    fn divide(number: u8, _: &mut Context) -> Result<Option<Split<Self>>> {
        let children = vec![Child { input: 1, is_leaf: false }, Child { input: 2, is_leaf: true }];
        Ok((number > 9).then_some(Split { children, state: true }))
    }

    fn compute(number: u8, _: &mut Context) -> Result<Option<f64>> {
        Ok(Some(1.0 / f64::from(number)))
    }

    fn merge(outputs: Vec<Option<f64>>, again: bool, _: &mut Context) -> Result<Merged<Self>> {
        Ok(match again {
            true => Merged::Split(Split::leaves([4], false)),
            false => Merged::Done(outputs.into_iter().sum()),
        })
    }

    fn validate(number: u8, output: Option<f64>, _: &mut Context) -> Result<Option<bool>> {
        Ok(output.map(|output| output * f64::from(number) == 1.0))
    }
}

#[track_caller]
fn check(function: Function, request: &[u8], reply: &[u8]) {
    let actual = serve::<Reciprocals>(function, request, 0, &mut Local::default());
    assert_eq!(actual.escape_ascii().to_string(), reply.escape_ascii().to_string());
}

#[test]
fn each_reply_has_its_bytes() {
    check(Function::Divide, b"9", b"\0");
    check(Function::Divide, b"10", b"\x02\x04\0\0\0true\x02\0\0\0\0\x01\0\0\x001\x01\x01\0\0\x002");
    check(Function::Compute, b"4", b"\x010.25");
    check(Function::Merge, b"\x05\0\0\0false\x02\0\0\0\x01\0\0\x001\x01\0\0\x002", b"\x013.0");
    check(
        Function::Merge,
        b"\x04\0\0\0true\0\0\0\0",
        b"\x02\x05\0\0\0false\x01\0\0\0\x01\x01\0\0\x004",
    );
}

#[test]
fn validate_passes_or_refuses_or_cannot_tell() {
    check(Function::Validate, b"\x01\0\0\x004\x04\0\0\x000.25", b"\x01");
    check(Function::Validate, b"\x01\0\0\x004\x01\0\0\x003", b"\x03validate refuses the output");
    check(Function::Validate, b"\x01\0\0\x004\x04\0\0\0null", b"\0");
}

#[test]
fn infinity_is_an_error_and_not_null() {
    let error = b"\x03the output cannot be written as JSON: it holds an infinite number";
    check(Function::Compute, b"0", error);
}

#[test]
fn a_short_request_is_an_error() {
    check(Function::Merge, b"\x04\0\0\0true\xff\xff\xff\xff", b"\x03the request is cut short");
}

#[test]
fn a_local_run_follows_every_round() {
    let mut local = Local::default();
    assert_eq!(local.run::<Reciprocals>(10), Ok(Some(0.25)));
    assert_eq!(local.tasks, 3);
}

#[test]
fn a_blob_travels_in_a_checkpoint() -> Result<()> {
    let mut local = Local::default();
    let blob = local.context().write_blob(b"grove")?;
    local.context().save_checkpoint(&blob)?;
    local.resume_from = local.checkpoints.pop();
    let blob: Blob = local.context().load_checkpoint()?.unwrap();
    assert_eq!(local.context().read_blob(&blob)?, b"grove");
    Ok(())
}

/// Has three equal children, and gives the seeds of all its calls.
struct Seeds;

impl Prototype for Seeds {
    type Input = bool;
    type Output = Vec<u64>;
    type State = u64;

    fn divide(is_root: bool, context: &mut Context) -> Result<Option<Split<Self>>> {
        Ok(is_root.then(|| Split::new([false; 3], context.seed())))
    }

    fn compute(_: bool, context: &mut Context) -> Result<Vec<u64>> {
        Ok(vec![context.seed()])
    }

    fn merge(outputs: Vec<Vec<u64>>, first: u64, context: &mut Context) -> Result<Merged<Self>> {
        Ok(Merged::Done([outputs.concat(), vec![first, context.seed()]].concat()))
    }
}

#[test]
fn a_local_run_gives_each_call_a_seed_of_its_own() {
    let seeds = Local::default().run::<Seeds>(true).unwrap();
    assert_eq!(std::collections::BTreeSet::from_iter(&seeds).len(), 5);
    assert_eq!(Local::default().run::<Seeds>(true).unwrap(), seeds);
}
