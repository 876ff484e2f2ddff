//! The `database` URL: what it may hold, and how its server is verified.

use std::net::IpAddr;

use lockgate_core::{Error, Result};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

/// The driver would pass over any other, and log its value.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// The URL to connect to. Unless the operator has chosen an `sslmode`, a server on another host must prove its name:
/// the driver would otherwise talk to anyone, and give them the password if they ask.
///
/// No refusal quotes the URL: a password that was not escaped can end up in any part of it.
pub(crate) fn checked(text: &str) -> Result<Url> {
    let refuse = |cause: &str| Error::invalid("database", cause);
    let url =
        Url::parse(text).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
    let mut url = url.ok_or_else(|| {
        refuse("is not a URL; in a password, write / as %2F, ? as %3F and # as %23")
    })?;
    if !url.query_pairs().all(|(name, _)| PARAMETERS.contains(&&*name)) {
        return Err(refuse(&format!(
            "has a parameter that is not one of {}",
            PARAMETERS.join(", ")
        )));
    }
    let mode = parameter(&url, "sslmode", "PGSSLMODE");
    if mode.is_none_or(|mode| mode.parse::<PgSslMode>().is_err()) && !is_on_this_host(&url) {
        url.query_pairs_mut().append_pair("sslmode", "verify-full");
    }
    Ok(url)
}

/// The last one counts, and the environment stands in for none.
fn parameter(url: &Url, name: &str, variable: &str) -> Option<String> {
    let given = url.query_pairs().filter(|(key, _)| key == name).last();
    given.map(|(_, value)| value.into_owned()).or_else(|| std::env::var(variable).ok())
}

fn is_on_this_host(url: &Url) -> bool {
    let is_local = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.starts_with('/')
            || host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|ip| ip.is_loopback())
    };
    PgConnectOptions::from_url(url)
        .is_ok_and(|options| options.get_socket().is_some() || is_local(options.get_host()))
        && parameter(url, "hostaddr", "PGHOSTADDR").is_none_or(|address| is_local(&address))
}

/// Whether anyone on the way to the server could pass for it.
pub(super) fn is_unverified(url: &Url) -> bool {
    let mode = PgConnectOptions::from_url(url).map(|options| options.get_ssl_mode());
    !is_on_this_host(url) && !matches!(mode, Ok(PgSslMode::VerifyFull))
}

/// The `host:port` of a PostgreSQL URL.
pub fn server_of(url: &str) -> Option<String> {
    let url = checked(url).ok().filter(|url| url.scheme().starts_with("postgres"))?;
    let options = PgConnectOptions::from_url(&url).ok()?;
    Some(match parameter(&url, "hostaddr", "PGHOSTADDR") {
        Some(address) => {
            std::net::SocketAddr::new(address.parse().ok()?, options.get_port()).to_string()
        }
        None => format!("{}:{}", options.get_host(), options.get_port()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_another_host_is_verified_however_the_url_names_it() {
        for (rest, is_verified) in [
            ("db.example/x", true),
            ("10.0.0.5/x", true),
            ("[2001:db8::1]/x", true),
            ("localhost.example/x", true),
            ("localhost/x?host=db.example", true),
            ("localhost/x?hostaddr=10.0.0.5", true),
            ("db.example/x?sslmode=disable", false),
            ("LocalHost/x", false),
            ("127.0.0.1:5433/x", false),
            ("[::1]/x", false),
            ("%2Frun%2Fpostgresql/x", false),
            ("db.example/x?host=/run/postgresql", false),
        ] {
            let url = checked(&format!("postgres://user@{rest}")).unwrap();
            let mode = PgConnectOptions::from_url(&url).unwrap().get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_verified, "{rest}");
        }
    }
}
