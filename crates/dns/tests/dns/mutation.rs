//! Damaged packets, from clients and from an upstream.

use fastrand::Rng;
use hickory_proto::{
    op::{Header, Query},
    rr::{Name, RData, Record, RecordType, RecordType::*, rdata},
    serialize::binary::{BinDecodable, BinDecoder},
};

use crate::{
    harness::*,
    mock::{Mock, address},
};

/// Leaves the first `kept` bytes alone.
fn mutate(mut packet: Vec<u8>, kept: usize, random: &mut Rng) -> Vec<u8> {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(kept..packet.len());
        match random.u8(..8) {
            0 => packet.truncate(at + 1),
            1 => packet.insert(at, random.u8(..)),
            2 => _ = packet.splice(at..=at, [0xc0, random.u8(..80)]),
            3 => packet[at] = [0, 1, 63, 64, 0xc0, 0xff][random.usize(..6)],
            4 => packet[at] = random.u8(..),
            _ => packet[at] ^= 1 << random.u8(..8),
        }
    }
    packet
}

#[tokio::test]
async fn whatever_a_damaged_query_gets_decodes() {
    let (_cluster, dns) = serve(&[&headless("db", 9)[..], &[alias("out", API)]].concat(), no_upstream()).await;
    let v6 = format!("{}ip6.arpa.", "f.".repeat(32));
    let names = [
        &svc("db"),
        &svc("_http._tcp.db"),
        &svc("out"),
        "10-1-0-1.default.pod.cluster.local.",
        "1.0.1.10.in-addr.arpa.",
        &v6,
    ];
    let (client, mut random) = (dns.udp().await, Rng::with_seed(7));
    for id in 0..5000 {
        let mut asked = query(random.choice(names).unwrap(), random.choice([A, SRV, PTR, ANY]).unwrap());
        asked.metadata.id = id;
        let asked = if random.bool() { with_edns(asked, 600) } else { asked };
        let packet = mutate(asked.to_vec().unwrap(), 2, &mut random);
        client.send(&packet).await;
        // An answer to any other would be taken for the next one's, and have the wrong id.
        if packet.len() >= 12 && packet[2] < 0x80 {
            assert_eq!(decode(&client.receive().await).id, id, "{packet:02x?}");
        }
    }
}

#[tokio::test]
async fn whatever_is_made_of_a_damaged_reply_decodes() {
    let upstream = Mock::raw(|asked| {
        let mut reply = asked.denial(hickory_proto::op::ResponseCode::NoError);
        let data = [
            RData::CNAME(rdata::CNAME(name("a.test."))),
            RData::MX(rdata::MX::new(1, name("b.a.test."))),
            RData::SRV(rdata::SRV::new(1, 2, 3, name("b.a.test."))),
            address("192.0.2.1"),
            address("2001:db8::1"),
        ];
        reply.answers = asked.answer(5, data).answers;
        let sound = with_edns(reply, 1232).to_vec().unwrap();
        let seed = asked.name().trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or_default();
        vec![mutate(sound.clone(), 2, &mut Rng::with_seed(seed)), sound]
    })
    .await;
    let (_cluster, dns) = serve(&[], forwarding_to(&[upstream.address])).await;
    let client = dns.udp().await;
    for seed in 0..2000 {
        let packet = client.exchange(&query(&format!("n{seed}.test."), A).to_vec().unwrap()).await;
        let mut input = BinDecoder::new(&packet);
        let counts = Header::read(&mut input).unwrap().counts;
        Query::read(&mut input).unwrap();
        for _ in 0..counts.answers + counts.authorities + counts.additionals {
            let mut whole = input.clone(input.index() as u16);
            Name::read(&mut input).unwrap();
            let [kind, _, _, _, length] = [(); 5].map(|()| input.read_u16().unwrap().unverified());
            input.read_slice(length.into()).unwrap();
            // The data of other types passes through unread.
            if [A, AAAA, CNAME, NS, PTR, MX, SRV, SOA].contains(&RecordType::from(kind)) {
                Record::read(&mut whole).unwrap_or_else(|cause| panic!("{seed}: {cause} in {packet:02x?}"));
            }
        }
        assert!(input.is_empty(), "{seed}");
    }
}
