//! A set of UDP sockets that are read as one.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;
use tokio::runtime::Runtime;

use super::connection::NetworkPath;

/// More than any WebRTC stack puts in a datagram.
pub(crate) const DATAGRAM_BYTES: usize = 2048;
/// A lost packet can stall SCTP for a second, so bursts must fit. The system may grant less.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

pub(crate) fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    // Some systems refuse a size that others would merely cap. The default then has to do.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER_BYTES);
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

pub(crate) struct Sockets {
    sockets: Vec<UdpSocket>,
    /// The socket that was read last. They take turns, so that a flood on one starves no other.
    turn: usize,
}

impl Sockets {
    pub fn new(runtime: &Runtime, sockets: Vec<std::net::UdpSocket>) -> io::Result<Self> {
        let _entered = runtime.enter();
        let sockets = sockets.into_iter().map(UdpSocket::from_std).collect::<Result<_, _>>()?;
        Ok(Self { sockets, turn: 0 })
    }

    /// A datagram that cannot go at once is lost, as it might be further on. To wait would let one
    /// unreachable client hold up the rest.
    pub fn send(&self, path: NetworkPath, datagram: &[u8]) {
        let _ = SockRef::from(&self.sockets[path.socket]).send_to(datagram, &path.remote.into());
    }

    /// The next datagram's path and length.
    pub async fn receive(&mut self, buffer: &mut [u8]) -> (NetworkPath, usize) {
        poll_fn(|context| self.poll_receive(context, buffer)).await
    }

    /// The next datagram's path and length, if one is waiting at this socket.
    pub fn try_receive(&self, socket: usize, buffer: &mut [u8]) -> Option<(NetworkPath, usize)> {
        let (length, remote) = self.sockets[socket].try_recv_from(buffer).ok()?;
        Some((NetworkPath { socket, remote }, length))
    }

    fn poll_receive(
        &mut self,
        context: &mut Context,
        buffer: &mut [u8],
    ) -> Poll<(NetworkPath, usize)> {
        for _ in 0..self.sockets.len() {
            self.turn = (self.turn + 1) % self.sockets.len();
            let mut buffer = ReadBuf::new(buffer);
            match self.sockets[self.turn].poll_recv_from(context, &mut buffer) {
                Poll::Ready(Ok(remote)) => {
                    let path = NetworkPath { socket: self.turn, remote };
                    return Poll::Ready((path, buffer.filled().len()));
                }
                // An error is about one earlier datagram, and others may be waiting behind it.
                Poll::Ready(Err(_)) => context.waker().wake_by_ref(),
                Poll::Pending => {}
            }
        }
        Poll::Pending
    }
}
