//! `lockgate catalog` and `lockgate call`.

use lockgate_core::{
    app::DEFAULT_APP,
    href::{Place, ROOT},
};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Client,
    failure::Result,
    request::{Arguments, Choices},
    show::{Sheet, Tone},
};

#[derive(clap::Args)]
pub struct BrowseArgs {
    /// A path such as core or evm/balance, or an operation
    #[arg(default_value = "")]
    path: String,
    #[command(flatten)]
    query: Arguments,
    /// The App whose operation it is
    #[arg(long, default_value = DEFAULT_APP)]
    app: String,
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// An operation's name or path
    operation: String,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    choices: Choices,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    kind: String,
    href: String,
}

fn href(path: &str, app: &str) -> String {
    match path.trim_start_matches(ROOT).trim_matches('/') {
        "" => ROOT.to_owned(),
        path @ ("core" | "evm" | "svm" | "apps" | "skills") => format!("{ROOT}/{path}"),
        path if path.contains('/') && !path.starts_with("core/") => format!("{ROOT}/{path}"),
        name => Place::App(app.to_owned()).operation(name.trim_start_matches("core/")),
    }
}

pub async fn browse(args: BrowseArgs, Client { api, output }: &Client) -> Result<()> {
    let href = href(&args.path, &args.app);
    let mut found: Value = api.get(&href, &args.query.read()?.into()).await?;
    if let Some(markdown) = found.as_str() {
        let mut sheet = Sheet::default();
        markdown.lines().for_each(|line| sheet.verbatim(line));
        return output.print(&json!({ "kind": "file", "path": href, "text": markdown }), &sheet);
    }
    match found["kind"].as_str() {
        Some("directory") => {
            let mut entries: Vec<Entry> = api.read(found["entries"].take())?;
            while let Some((_, query)) =
                found["next"].as_str().and_then(|link| link.split_once('?'))
            {
                let query = url::form_urlencoded::parse(query.as_bytes()).collect();
                found = api.get(&href, &query).await?;
                entries.extend(api.read::<Vec<Entry>>(found["entries"].take())?);
            }
            let whole = json!({ "kind": "directory", "path": href, "entries": entries });
            output.print(&whole, &directory(&entries))
        }
        Some("operation") => output.print(&found, &operation(&found)),
        _ => output.print_json(&found),
    }
}

pub async fn call(args: CallArgs, Client { api, output }: &Client) -> Result<()> {
    let Choices { app, skills, wallet, chain } = args.choices;
    let href = href(&args.operation, app.as_deref().unwrap_or(DEFAULT_APP));
    let skills = (!skills.is_empty()).then(|| skills.join(","));
    let query = json!({ "skills": skills, "wallet": wallet, "chain": chain });
    let request = api.request(Method::POST, &href, &query).json(&args.arguments.read()?);
    output.print_json(&api.send::<Value>(request).await?)
}

fn directory(entries: &[Entry]) -> Sheet {
    let mut sheet = Sheet::default();
    for Entry { kind, href, .. } in entries {
        sheet.row(kind, Tone::Plain, href.trim_start_matches(ROOT).trim_start_matches('/'));
    }
    sheet.or_else("Nothing is here.")
}

fn operation(descriptor: &Value) -> Sheet {
    let words = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut sheet = Sheet::saying(Tone::Strong, words(&descriptor["name"]));
    sheet.gap();
    sheet.row("Does", Tone::Plain, words(&descriptor["description"]));
    let schema = &descriptor["inputSchema"];
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    let mut arguments: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    arguments.sort_by_key(|(name, _)| !is_required(name));
    for (name, argument) in arguments {
        let kinds =
            argument["type"].as_array().map_or(std::slice::from_ref(&argument["type"]), |all| all);
        let kind = kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null");
        let kind = kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
        sheet.row(
            if is_required(name) { "Needs" } else { "Takes" },
            Tone::Strong,
            format!("{name}{kind}"),
        );
        let variants = argument["oneOf"].as_array().into_iter().flatten();
        let mut places = [argument].into_iter().chain(variants);
        if let Some(description) = places.find_map(|place| place["description"].as_str()) {
            sheet.more(Tone::Plain, description);
        }
    }
    sheet
}
