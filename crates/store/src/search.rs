//! Finding Actions by what a person remembers of them.

use lockgate_core::{Address, Error, Result, limits, names::Contact, text};

use crate::select::Select;

/// Each is looked for in every record that is searched.
const PAYEES: usize = 8;

/// Keeps those with this in a reference or in the name of their proposer, and those that deal with this address or with
/// one whose name has it. An Action's, a token's or a transaction's id finds it too.
pub(crate) fn narrow(listed: Select, typed: &str, contacts: &[Contact]) -> Result<Select> {
    let typed = typed.trim();
    if typed.is_empty() || text::inert(typed, limits::REFERENCE_CHARS) != typed {
        let cause = format!("must be 1 to {} printable characters", limits::REFERENCE_CHARS);
        return Err(Error::invalid("search", cause));
    }
    let lower = typed.to_lowercase();
    let named = contacts.iter().filter(|contact| contact.name.key().contains(&lower));
    let addresses =
        Vec::from_iter(named.map(|contact| contact.address).chain(typed.parse::<Address>()));
    if addresses.len() > PAYEES {
        let cause =
            format!("{} names of the address book have it; type more of one", addresses.len());
        return Err(Error::invalid("search", cause));
    }
    let is_id = typed.len() >= 32 && !typed.contains(' ');
    // Only as a field's own value: a later Action lists this one's transaction among those that came before it.
    let quoted = addresses
        .iter()
        .map(|address| format!("\"{address}\""))
        .chain(is_id.then(|| format!(":\"{typed}\"")));

    let mut select = listed.newest(limits::SEARCHED_ACTIONS);
    let part = select.bind(anywhere(typed));
    let has_part = format!("LOWER(name) LIKE LOWER({part}) ESCAPE '!'");
    let mut ways = vec![
        format!("id IN (SELECT action FROM payment_references WHERE account = $1 AND {has_part})"),
        format!(
            "(SELECT token FROM commits WHERE commits.digest = actions.digest) IN (
                 SELECT id FROM tokens WHERE account = $1
                   AND ({has_part} OR person IN (SELECT id FROM tokens WHERE account = $1 AND {has_part})))"
        ),
    ];
    for whole in quoted {
        ways.push(format!("record LIKE {} ESCAPE '!'", select.bind(anywhere(&whole))));
    }
    select.conditions += &format!(" AND ({})", ways.join(" OR "));
    Ok(select)
}

fn anywhere(text: &str) -> String {
    format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}
