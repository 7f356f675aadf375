//! Takes each kind of request to the part of the master that carries it out.

mod access;
mod collections;
mod jobs;
mod links;
mod rulings;
mod sessions;
mod tokens;
mod versions;
mod waiting;

use std::sync::Arc;

use taskgrove_protocol::api::{Refusal, Request, Response};
use taskgrove_protocol::{Message, Record, Spec, Upload};

pub(super) use self::access::User;
pub(super) use self::tokens::expire as expire_tokens;
use self::waiting::Next;
use super::Master;
use super::parts::requests::Stage;
use crate::LinkId;
use crate::host::Host;

impl Master {
    /// A change is answered once it is saved, and anything else as soon as it can be.
    fn apply(
        &mut self,
        host: &mut Host,
        link: LinkId,
        user: User,
        request: Request,
    ) -> Result<Next, Refusal> {
        match request {
            Request::Submit(ticket, spec) => {
                let owner = user.name().map(String::from);
                let spec = Spec { owner, ..Arc::unwrap_or_clone(spec) };
                user.may_submit(&host.ledger, ticket, &spec)?;
                self.submit(host, ticket, spec.into())?;
                return Ok(Next::Stage(Stage::Saving(host.ledger.urgent_head(), Some(ticket.id))));
            }
            Request::Retry(ticket, old, changes) => {
                user.may_start(&host.ledger, ticket)?;
                self.retry(host, ticket, old, changes)?
            }
            Request::Cancel(job) => self.cancel(host, job)?,
            Request::Delete(job) => self.delete(host, job)?,
            Request::Register { name, prototype, owner } => {
                versions::register(host, &user, name, prototype, owner)?
            }
            Request::ChangeLink(change) => Self::change_link(host, change)?,
            Request::Invite(name) => Self::invite(host, name)?,
            Request::RevokeInvitation(name) => self.revoke_invitation(host, name)?,
            Request::Rule(names, decree) => self.rule(host, names, decree)?,
            Request::ChangeRequirements(amendment) => self.change_requirements(host, amendment)?,
            Request::Issue(token) => tokens::issue(host, token)?,
            Request::Revoke(name) => tokens::revoke(host, name)?,
            Request::Redeem(session) => tokens::redeem(host, user.into_token()?, session),
            Request::Keep(upload) => {
                host.record(Record::Upload(Upload { owner: user.into_token()?.name, ..upload }));
            }
            Request::Collect(collection) => collections::keep(host, *collection)?,
            Request::Fetch(blob) => return self.fetch(host, link, &user, blob).map(Next::Stage),
            Request::Wait(job) => return Ok(Next::Stage(Stage::Watching(job))),
            Request::Session(job, request) => return self.on_session_request(host, job, request),
            other => return self.answer(host, link, user, other).map(Next::Answer),
        }
        Ok(Next::Stage(Stage::Saving(host.ledger.urgent_head(), None)))
    }

    /// Answers a request that changes no record.
    fn answer(
        &mut self,
        host: &mut Host,
        link: LinkId,
        user: User,
        request: Request,
    ) -> Result<Response, Refusal> {
        Ok(match request {
            Request::Status => self.status(host, &user),
            Request::Show(job) => self.show(host, job)?,
            Request::List(first, last) => self.list(host, &user, first, last),
            Request::Newest { skip, limit } => self.newest(host, &user, skip, limit),
            Request::History(job, last) => Self::history(host, job, last)?,
            Request::Outputs(job, last) => Self::outputs(host, job, last),
            Request::Attempts(job) => self.attempts(host, job),
            Request::Timeline(job, last) => self.timeline(host, job, last),
            Request::Sketch(job) => Response::Sketch(self.sketch(host, job)),
            Request::Versions => Response::Versions(host.ledger.versions().cloned().collect()),
            Request::Collection(category, name) => collections::find(&host.ledger, category, name)?,
            Request::Collections(category) => collections::list(&host.ledger, category),
            Request::Readable(blobs) => Response::Blobs(self.readable(host, &user, blobs)),
            Request::Identify => Response::Tokens(user.into_token().into_iter().collect()),
            Request::Tokens => Response::Tokens(host.ledger.tokens().cloned().collect()),
            Request::Invitations => Self::invitations(host),
            Request::Gateways => Response::Gateways(self.online_gateways(host).cloned().collect()),
            Request::Slots(each) => self.slots(host, each)?,
            Request::Sites => Self::sites(host),
            Request::PeerRequirements => Self::requirements(host),
            Request::Ratings(last) => self.rated(host, last),
            Request::Missing(mut blobs) => {
                blobs.retain(|&blob| self.blobs.copies(blob) == 0);
                self.blobs.on_announced(&blobs);
                Response::Blobs(blobs)
            }
            Request::Holders(blobs) => {
                Response::Holders(blobs.into_iter().map(|blob| self.holders(host, blob)).collect())
            }
            Request::Place(policy, chunks) => {
                self.place_ahead(host, &policy, chunks);
                Response::Done
            }
            Request::MakeMaster(name) => {
                let node = self.node_called(host, name)?;
                host.send(self.workers[node].link, Message::TakeOver);
                Response::Chosen(node)
            }
            Request::Resize(name, size) => {
                let node = match name {
                    Some(name) => self.node_called(host, name)?,
                    None => self.workers.node_at(host, link).ok_or(Refusal::NoMaster)?,
                };
                host.send(self.workers[node].link, Message::Resize(size));
                Response::Chosen(node)
            }
            Request::Stop => {
                host.send(LinkId::HERE, Message::Stop);
                Response::Done
            }
            _ => unreachable!("`apply` carries out the other requests"),
        })
    }
}
