//! Carries connections from a port inside the sandbox to the same port on the host, through a Unix socket.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

/// Each costs the owner two descriptors. Later connections wait their turn.
const MOST_CONNECTIONS: usize = 256;

fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// The owner's end: a socket in `folder` for each port, served until the result is dropped.
pub(crate) fn forward_out(folder: &Path, ports: &[u16]) -> io::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    for &port in ports {
        // A socket's path has room for about 100 bytes, and `folder` may be longer.
        let opened = File::open(folder)?;
        let path = format!("/proc/self/fd/{}/{port}", opened.as_raw_fd());
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(path)?;
        tasks.spawn(serve(listener, port));
    }
    Ok(tasks)
}

async fn serve(listener: UnixListener, port: u16) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((mut inside, _)) => drop(connections.spawn(async move {
                let mut host = TcpStream::connect(&loopback(port)[..]).await?;
                host.set_nodelay(true)?;
                copy_bidirectional(&mut inside, &mut host).await
            })),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// The inner end: listens on `port` until the process ends.
pub(crate) async fn forward_in(port: u16, socket: PathBuf) -> io::Result<()> {
    let [first, second] = loopback(port);
    // Not every system has IPv6.
    let listeners = [Some(TcpListener::bind(first).await?), TcpListener::bind(second).await.ok()];
    for listener in listeners.into_iter().flatten() {
        let socket = socket.clone();
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, _)) => drop(tokio::spawn(carry(client, socket.clone()))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        });
    }
    Ok(())
}

async fn carry(mut client: TcpStream, socket: PathBuf) -> io::Result<(u64, u64)> {
    client.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await
}
