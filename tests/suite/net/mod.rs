//! Tests of HTTP steps against loopback servers.

mod bodies;
mod connections;
mod cookies;
mod final_url;
mod limits;
mod proxies;
mod redirects;
mod requests;
mod tls;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use flate2::Compression;

use crate::support::Sandbox;

const TOKEN: &str = "s3/cr+et!x\"9 fine";
const TOKEN_DECLARATION: &str = "secrets: {token: {}}";

fn create_sandbox_with_token() -> Sandbox {
    Sandbox::new().env("BROWSERFLOW_SECRET_TOKEN", TOKEN)
}

fn compress_gzip(data: &[u8]) -> Vec<u8> {
    read_all(flate2::read::GzEncoder::new(data, Compression::fast()))
}

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Starts a TCP server that passes each connection to `handler`, to test malformed or unusual
/// server behavior. Returns its URL.
fn start_raw_server(handler: impl Fn(RawConnection) + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let handler = handler.clone();
            std::thread::spawn(move || handler(RawConnection(BufReader::new(stream))));
        }
    });
    url
}

struct RawConnection(BufReader<TcpStream>);

impl RawConnection {
    /// Reads the head of the next request, which must have no body. Returns an empty string if the
    /// client has closed the connection.
    fn read_request_head(&mut self) -> String {
        let lines = (&mut self.0).lines().map_while(Result::ok);
        lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// Returns false if the client has closed the connection.
    fn send(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.0.get_mut().write_all(bytes.as_ref()).is_ok()
    }

    /// Relays bytes to and from `address`, like a proxy tunnel.
    fn tunnel_to(mut self, address: &str) {
        let mut server = TcpStream::connect(address).unwrap();
        let mut downstream = (server.try_clone().unwrap(), self.0.get_ref().try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut downstream.0, &mut downstream.1));
        let _ = std::io::copy(&mut self.0, &mut server);
    }
}
