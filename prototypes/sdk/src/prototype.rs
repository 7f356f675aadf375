//! The functions that an author writes, and what they return.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Context, Error, Result};

/// A problem that is solved as a tree of tasks.
///
/// Each function may run on any peer, any number of times, and must always give the same answer.
pub trait Prototype {
    /// What a job or a task is given, as JSON.
    type Input: Serialize + DeserializeOwned;
    /// What it gives back, as JSON.
    type Output: Serialize + DeserializeOwned;
    /// What a split keeps for its merge, as JSON. Often `()`.
    type State: Serialize + DeserializeOwned;

    /// Cuts an input into children, or gives `None` for a leaf. By default, all inputs are leaves.
    fn divide(_input: Self::Input, _context: &mut Context) -> Result<Option<Split<Self>>> {
        Ok(None)
    }

    /// Turns a leaf's input into its output.
    fn compute(input: Self::Input, context: &mut Context) -> Result<Self::Output>;

    /// Combines the outputs of a split's children, which come in the children's order.
    fn merge(
        _outputs: Vec<Self::Output>,
        _state: Self::State,
        _context: &mut Context,
    ) -> Result<Merged<Self>> {
        Err(Error::new("this prototype splits its input, so it must also implement `merge`"))
    }

    /// Tells whether a volunteer's output is right, where that is cheaper than computing it. With
    /// `None`, the default, the cluster checks this prototype's results by computing some again.
    fn validate(
        _input: Self::Input,
        _output: Self::Output,
        _context: &mut Context,
    ) -> Result<Option<bool>> {
        Ok(None)
    }
}

/// The children of a task, and what to remember until all are done.
pub struct Split<P: Prototype + ?Sized> {
    /// The children, in the order in which `merge` gets their outputs.
    pub children: Vec<Child<P::Input>>,
    /// Handed to `merge`.
    pub state: P::State,
}

impl<P: Prototype + ?Sized> Split<P> {
    /// Children that `divide` will look at in turn.
    pub fn new(inputs: impl IntoIterator<Item = P::Input>, state: P::State) -> Self {
        let child = |input| Child { input, is_leaf: false };
        Self { children: inputs.into_iter().map(child).collect(), state }
    }

    /// Children that go straight to `compute`.
    pub fn leaves(inputs: impl IntoIterator<Item = P::Input>, state: P::State) -> Self {
        let child = |input| Child { input, is_leaf: true };
        Self { children: inputs.into_iter().map(child).collect(), state }
    }
}

/// One part of a split.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Child<Input> {
    /// What the child is given.
    pub input: Input,
    /// Sends the child straight to `compute`, which saves a call of `divide`.
    pub is_leaf: bool,
}

/// What `merge` makes of its children's outputs.
pub enum Merged<P: Prototype + ?Sized> {
    /// The task's output.
    Done(P::Output),
    /// Another round of children, whose outputs come to `merge` again.
    Split(Split<P>),
}
