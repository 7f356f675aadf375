//! `token`: who may use the HTTP API.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_jobs::view;
use taskgrove_machine::text;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::DEFAULT_TOKEN_JOBS;
use taskgrove_protocol::{Token, TokenLifetime};

use super::{Exit, Printer, listing, notice};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token that is valid on every node, and print it
    Create {
        /// Its user. A later token of this name has the same jobs
        name: String,
        /// What it may do
        #[arg(long, value_parser = role(), default_value = "register")]
        role: view::Role,
        /// How many of its jobs may run at once
        #[arg(long, value_name = "N", default_value_t = DEFAULT_TOKEN_JOBS)]
        max_jobs: u32,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token at once. Its jobs go on
    Revoke {
        /// Its name; `dashboard` ends every login to that
        name: String,
    },
}

fn role() -> impl TypedValueParser<Value = view::Role> {
    let roles = [
        PossibleValue::new("submit").help("Submit jobs, and read, cancel and delete its own"),
        PossibleValue::new("register").help("Also register prototypes"),
        PossibleValue::new("admin").help("Also manage every job, peer and token"),
        PossibleValue::new("programs").help(
            "As register, and run any program or Python function, which can read the cluster key",
        ),
    ];
    PossibleValuesParser::new(roles).try_map(|name| serde_json::from_value(name.into()))
}

pub async fn run(command: Command, mut client: Client, out: Printer) -> Result<(), Exit> {
    match command {
        Command::Create { name, role, max_jobs } => {
            let (secret, token) =
                client.issue(name, role.into(), max_jobs, TokenLifetime::Lasting).await?;
            notice("Keep this token now: the cluster stores only its hash");
            let mut json = json!(view::Token::from(&token));
            json["token"] = secret.as_str().into();
            out.print(&secret, &json)
        }
        Command::List => {
            let tokens = client.tokens().await?;
            let views: Vec<_> = tokens.iter().map(view::Token::from).collect();
            let head = ["NAME", "ROLE", "MAX JOBS", "CREATED"];
            let text = listing("tokens", head, tokens.iter().map(row).collect());
            out.print(&text, &json!({ "tokens": views }))
        }
        Command::Revoke { name } => {
            client.ask(Request::Revoke(name.clone())).await?;
            out.print(&format!("Revoked {name}"), &json!({ "revoked": name }))
        }
    }
}

fn row(Token { name, rights, most_jobs, created_ms, .. }: &Token) -> [String; 4] {
    [name.clone(), rights.to_string(), most_jobs.to_string(), text::local_time(*created_ms)]
}
