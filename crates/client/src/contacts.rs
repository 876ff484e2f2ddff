//! `lockgate contacts`: the account's address book.

use lockgate_core::{
    Address,
    names::{Contact, Name},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Client, Group,
    failure::{Failure, Result},
    show::{Sheet, Tone},
};

const PATH: &str = "/v1/address-book";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the address book
    List,
    /// Name an address, so that payments and reviews can use the name
    Add {
        name: Name,
        address: Address,
        /// Give a name that is in use this address instead
        #[arg(long)]
        replace: bool,
    },
    /// Remove a name from the address book
    Remove { name: Name },
}

#[derive(Serialize, Deserialize)]
struct AddressBook {
    contacts: Vec<Contact>,
}

pub async fn run(group: Group<Command>, Client { api, output }: &Client) -> Result<()> {
    let (contact, verb) = match group.command {
        Command::List => {
            let book: AddressBook = api.get(PATH, &Value::Null).await?;
            let mut sheet = Sheet::default();
            for Contact { name, address } in &book.contacts {
                sheet.line(Tone::Strong, name.as_str());
                sheet.whole("", Tone::Plain, &address.to_string());
            }
            return output.print(&book, &sheet.or_else("No contacts."));
        }
        Command::Add { name, address, replace } => {
            let AddressBook { contacts } = api.get(PATH, &Value::Null).await?;
            let other =
                contacts.iter().find(|one| one.name.is(name.as_str()) && one.address != address);
            if let Some(Contact { name, address }) = other.filter(|_| !replace) {
                return Err(Failure::input(format!(
                    "{name} is {address} now; give --replace to send its payments to the new address"
                )));
            }
            (api.put(&format!("{PATH}/{name}"), &json!({ "address": address })).await?, "Added")
        }
        Command::Remove { name } => (api.delete(&format!("{PATH}/{name}")).await?, "Removed"),
    };
    let Contact { name, address } = api.read(contact.clone())?;
    output.print(&contact, &Sheet::saying(Tone::Plain, format!("{verb} {name}: {address}")))
}
