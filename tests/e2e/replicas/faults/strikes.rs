//! The faults that the schedule brings about one after another. Each is counted only when it is seen to bite.

use std::thread::sleep;

use lockgate_test_postgres::Postgres;

use super::{clients::Urls, *};

#[derive(Clone, Copy)]
pub enum Strike {
    /// One replica or two.
    Kill,
    /// For longer than a lease.
    Freeze,
    CrashDatabase,
    LimitRate,
}

impl Strike {
    pub const ALL: [Self; 4] = [Self::Kill, Self::Freeze, Self::CrashDatabase, Self::LimitRate];

    pub fn proof(self) -> &'static str {
        match self {
            Self::Kill => "replicas killed",
            Self::Freeze => "replicas frozen",
            Self::CrashDatabase => "database crashes",
            Self::LimitRate => "round trips rate-limited",
        }
    }
}

pub struct Targets<'a> {
    pub urls: Urls,
    servers: [&'a mut Server; 3],
    database: &'a Postgres,
    proxies: [&'a Proxy; 2],
    api: Api,
}

impl<'a> Targets<'a> {
    pub fn new(
        servers: [&'a mut Server; 3],
        database: &'a Postgres,
        proxies: [&'a Proxy; 2],
        api: &Api,
    ) -> Self {
        let urls = Arc::new(Mutex::new(servers.each_ref().map(|server| Some(api.at(server).url))));
        Self { urls, servers, database, proxies, api: api.clone() }
    }

    pub fn strike(&mut self, strike: Strike, random: &mut StdRng, tally: &Tally) {
        let victim: usize = random.random_range(0..3);
        let pause = Duration::from_millis(random.random_range(200..1000));
        let bitten = match strike {
            Strike::Kill => {
                let victims = &[victim, (victim + 1) % 3][..random.random_range(1..=2_usize)];
                victims.iter().for_each(|victim| self.kill(*victim));
                let silent = victims.iter().filter(|victim| !self.answers(**victim, pause)).count();
                sleep(pause);
                victims.iter().for_each(|victim| self.restart(*victim));
                silent
            }
            Strike::Freeze => {
                self.servers[victim].freeze();
                let is_silent = !self.answers(victim, Duration::from_secs(2) + pause);
                self.servers[victim].thaw();
                is_silent.into()
            }
            Strike::CrashDatabase => {
                let started = "SELECT pg_postmaster_start_time()";
                let before = self.database.query(started);
                self.database.crash();
                sleep(pause);
                self.database.resume();
                (self.database.query(started) != before).into()
            }
            Strike::LimitRate => {
                for proxy in self.proxies {
                    proxy.fail_after(0, Fault::Status(429));
                    proxy.take_traffic();
                }
                sleep(Duration::from_millis(500) + pause);
                let refused = self.proxies.map(|proxy| proxy.take_traffic().round_trips);
                for proxy in self.proxies {
                    proxy.recover();
                    nodes::meddle(proxy, random, tally);
                }
                refused.into_iter().sum()
            }
        };
        tally.add(strike.proof(), bitten);
    }

    fn answers(&self, replica: usize, within: Duration) -> bool {
        let request = self.api.at(self.servers[replica]).request(Method::GET, "/v1/me");
        let reply = RUNTIME.block_on(async { request.timeout(within).send().await });
        reply.is_ok_and(|reply| reply.status().is_success())
    }

    fn kill(&mut self, replica: usize) {
        // Another test's server may get its port.
        self.urls.lock().unwrap()[replica] = None;
        self.servers[replica].kill();
    }

    fn restart(&mut self, replica: usize) {
        self.servers[replica].restart();
        self.urls.lock().unwrap()[replica] = Some(self.api.at(self.servers[replica]).url);
    }

    /// Every replica must have recovered by itself, and every Action must end.
    pub fn settle(&mut self) {
        for replica in 0..3 {
            let within = Duration::from_secs(5);
            eventually("a replica to recover", || self.answers(replica, within).then_some(()));
        }
        self.wait_for_actions();
        // A commit whose client hung up might still be under way.
        (0..3).for_each(|replica| self.kill(replica));
        (0..3).for_each(|replica| self.restart(replica));
        self.wait_for_actions();
    }

    fn wait_for_actions(&self) {
        let open = "SELECT COUNT(*) FROM actions WHERE state IN ('pending', 'submitted')";
        eventually("every Action to end", || {
            (self.database.query(open).trim() == "0").then_some(())
        });
    }
}
