use std::io::Write;

use rustix::event::{PollFd, PollFlags};

use super::*;

const SILENCE: Duration = Duration::from_secs(5);

fn address(net: &str, real: bool, megabits: u32) -> Address {
    Address { interface: "net".to_owned(), net: net.parse().unwrap(), real, megabits }
}

/// A host that listens on 127.0.0.1, though it prefers an address on which it does not.
fn survey(secret: Secret) -> Survey {
    let addresses = ["127.0.0.2/8", "127.0.0.1/8"].map(|net| address(net, false, 0));
    Survey::listening(secret, addresses.into(), Ipv4Addr::LOCALHOST.into()).unwrap()
}

#[test]
fn the_shortlist_has_no_shared_address_and_the_best_first() {
    let offers = [1, 2].map(|id| {
        let addresses = vec![
            address("127.0.0.1/8", false, 0),
            address("172.17.0.1/16", false, 0),
            address(&format!("10.{id}.0.1/24"), true, 100_000),
            address(&format!("10.7.0.{id}/24"), false, 100_000),
            address(&format!("10.8.0.{id}/24"), true, 1000),
            address(&format!("10.9.0.{id}/24"), true, 10_000),
        ];
        Offer { host: String::new(), id, machine: id.to_string(), port: 1, addresses }
    });
    let first = |offers: &[Offer]| {
        Vec::from_iter(shortlist(offers)[0].addresses.iter().map(Address::to_string)).join(", ")
    };
    assert_eq!(first(&offers), "net 10.9.0.1/24, net 10.8.0.1/24, net 10.7.0.1/24, net 10.1.0.1/24");
    assert!(
        first(&offers.map(|offer| Offer { machine: String::new(), ..offer })).starts_with("net 127.0.0.1")
    );
}

#[test]
fn a_probe_gets_past_strangers_and_an_orderly_close_is_no_failure() {
    let secret = Secret::random().unwrap();
    let next = survey(secret);
    let mut strangers =
        [(); 100].map(|()| TcpStream::connect((Ipv4Addr::LOCALHOST, next.offer.port)).unwrap());
    strangers[99].write_all(&[7; 100]).unwrap();
    let ring = survey(secret).probe(&next.offer(), SILENCE).unwrap();
    assert_eq!(choose(&[ring.reached()]), [Ipv4Addr::LOCALHOST]);
    drop(next);
    let alarm = [PollFd::from_borrowed_fd(ring.watch(), PollFlags::IN)];
    assert_eq!(crate::launch::wait_for(alarm, Some(Duration::from_millis(100))).unwrap(), [false]);
    assert_eq!(ring.broken(), None);
}

#[test]
fn neither_another_job_nor_another_host_passes_for_the_next() {
    let secret = Secret::random().unwrap();
    let next = survey(secret);
    let misdirected = Offer { id: !next.offer.id, ..next.offer() };
    for (secret, offer) in [(Secret::random().unwrap(), next.offer()), (secret, misdirected)] {
        let error = survey(secret).probe(&offer, SILENCE).err().unwrap().to_string();
        assert!(error.contains("127.0.0.2/8: refused") && error.contains("1/8: something else"), "{error}");
    }
}

#[test]
fn a_subnet_that_connects_only_some_hosts_is_passed_over() {
    let on = |subnets: &[u8], host: u8| -> Vec<_> {
        subnets.iter().map(|subnet| address(&format!("10.{subnet}.0.{host}/24"), true, 0)).collect()
    };
    let chosen = choose(&[on(&[9, 8, 7], 1), on(&[8, 7], 2), on(&[9, 8, 7], 3)]);
    assert_eq!(chosen, [1, 2, 3].map(|host| Ipv4Addr::new(10, 8, 0, host)));
}
