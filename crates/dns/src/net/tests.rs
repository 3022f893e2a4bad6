use std::{
    net::{SocketAddr, UdpSocket},
    time::Duration,
};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// Sends a datagram to each of `$asked`, has `$datagrams` echo them, and checks where each echo comes from.
macro_rules! echoes {
    ($datagrams:ident, $socket:expr, $asked:expr) => {{
        use super::$datagrams::{BATCH, Inbox, Outbox, prepare};
        let (socket, client): (UdpSocket, _) = ($socket, UdpSocket::bind("127.0.0.1:0").unwrap());
        let own = socket.local_addr().unwrap();
        let asked = $asked.map(|last| SocketAddr::from(([127, 0, 0, last], own.port())));
        prepare(&socket, own).unwrap();
        [&socket, &client].iter().for_each(|socket| socket.set_read_timeout(PATIENCE).unwrap());
        let (mut inbox, mut outbox) = (Inbox::new(own), Outbox::new(own, BATCH));
        // Twice, since the headers are used again.
        for _ in 0..2 {
            for (number, address) in (0..).zip(asked) {
                client.send_to(&[number; 20], address).unwrap();
            }
            let mut echoed = 0;
            while echoed < asked.len() {
                let packets = inbox.receive(&socket).unwrap().map(|(path, packet)| (path, packet.to_vec()));
                let (paths, replies): (Vec<_>, Vec<_>) = packets.unzip();
                assert!(!paths.is_empty());
                outbox.send(&socket, &paths, &replies);
                echoed += paths.len();
            }
            for _ in asked {
                let mut echo = [0; 64];
                let (length, sender) = client.recv_from(&mut echo).unwrap();
                assert_eq!((length, sender), (20, asked[usize::from(echo[0])]));
            }
        }
    }};
}

#[test]
fn the_portable_calls_reply_to_each_datagram() {
    echoes!(portable, UdpSocket::bind("127.0.0.1:0").unwrap(), [1; 3]);
}

#[cfg(target_os = "linux")]
#[test]
fn more_datagrams_than_a_batch_are_all_replied_to() {
    echoes!(batched, UdpSocket::bind("127.0.0.1:0").unwrap(), [1; BATCH + 6]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_reply_leaves_from_the_address_that_was_asked() {
    use nix::sys::socket::{setsockopt, sockopt::BindToDevice};
    use socket2::{Domain, Socket, Type};

    for wildcard in ["0.0.0.0:0", "[::]:0"].map(|text| text.parse::<SocketAddr>().unwrap()) {
        let socket = match Socket::new(Domain::for_address(wildcard), Type::DGRAM, None) {
            Err(cause) if wildcard.is_ipv6() => return eprintln!("this system has no IPv6: {cause}"),
            socket => socket.unwrap(),
        };
        if wildcard.is_ipv6() {
            socket.set_only_v6(false).unwrap();
        }
        // So that nothing beyond this machine can reach it.
        setsockopt(&socket, BindToDevice, &"lo".into()).unwrap();
        socket.bind(&wildcard.into()).unwrap();
        echoes!(batched, socket.into(), [2, 2, 1, 3, 2]);
    }
}
