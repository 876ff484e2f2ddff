//! A worker's name server. It answers DNS from the server's own resolver, so a plugin needs no way to
//! the real one, which is seldom at a public address.

use std::{
    io::{Read, Write},
    net::IpAddr,
    os::unix::net::UnixStream,
    time::Duration,
};

use lockgate_core::text::quoted;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE, rdata::RData};

use crate::worker::Terms;

pub const PATIENCE: Duration = Duration::from_secs(5);
/// Far above one question, which has at most 255 bytes of name.
const QUERY_BYTES: usize = 1024;
/// On one line. The resolver opens another for each lookup, and asks twice for each kind of address at most.
const QUERIES: usize = 8;

/// Each read and write on `line` is one message.
pub fn serve(mut line: UnixStream, terms: &Terms) {
    let look_up = |name: &str| {
        terms.reach.look_up(name).unwrap_or_else(|| {
            let name = quoted(name);
            terms.output.warn(&format!("may not look up {name}: it is not among its `hosts`"));
            vec![]
        })
    };
    let mut exchange = || {
        line.set_read_timeout(Some(PATIENCE)).ok()?;
        let mut query = [0; QUERY_BYTES];
        let length = line.read(&mut query).ok()?;
        line.write_all(&reply(query.get(..length)?, look_up)?).ok()
    };
    (0..QUERIES).try_for_each(|_| exchange());
}

fn reply(query: &[u8], look_up: impl Fn(&str) -> Vec<IpAddr>) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let [question] = query.questions.as_slice() else { return None };
    let addresses = look_up(&question.qname.to_string());
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    if addresses.is_empty() {
        *reply.rcode_mut() = RCODE::NameError;
    }
    for address in addresses {
        let data = match (address, question.qtype) {
            (IpAddr::V4(ip), QTYPE::TYPE(TYPE::A)) => RData::A(ip.into()),
            (IpAddr::V6(ip), QTYPE::TYPE(TYPE::AAAA)) => RData::AAAA(ip.into()),
            _ => continue,
        };
        reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, 0, data));
    }
    reply.questions.push(question.clone());
    reply.build_bytes_vec().ok()
}
