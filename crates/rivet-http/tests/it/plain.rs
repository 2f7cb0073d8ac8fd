//! Limits, timeouts and discretion, over plain HTTP.

use std::time::Duration;

use rivet_http::{Client, ErrorKind, StatusCode, redact_url};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;

const BRIEF: Duration = Duration::from_millis(50);

/// Answers one request with `reply`. The connection stays open for as long as the handle lives.
async fn serve(reply: &'static str) -> (String, JoinHandle<(String, TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/a%2Fb?Signature=hush", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let head = crate::read_head(&mut stream).await.unwrap();
        stream.write_all(reply.as_bytes()).await.unwrap();
        (head, stream)
    });
    (url, server)
}

fn client() -> Client {
    Client::builder().allow_http().build().unwrap()
}

#[tokio::test]
async fn sends_the_url_byte_for_byte_and_reads_the_answer() {
    let (url, server) = serve("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi").await;
    let response = client().post(&url).bearer("t0ken").send().await.unwrap();
    assert_eq!(response.bytes(2).await.unwrap(), "hi");
    let (head, _) = server.await.unwrap();
    assert!(head.starts_with("POST /a%2Fb?Signature=hush HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("authorization: Bearer t0ken\r\n"), "{head}");
    assert!(head.contains("content-length: 0\r\n"), "{head}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (url, _server) = serve("HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n").await;
    let error = client().get(&url).send().await.unwrap().success().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Status(StatusCode::FOUND));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_announced_or_not() {
    for reply in [
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n2\r\nde\r\n",
    ] {
        let (url, _server) = serve(reply).await;
        let error = client().get(&url).send().await.unwrap().bytes(4).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
    let (url, _server) = serve("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nabcd").await;
    assert_eq!(client().get(&url).send().await.unwrap().bytes(4).await.unwrap(), "abcd");
}

#[tokio::test]
async fn a_truncated_body_is_an_error() {
    let (url, server) = serve("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab").await;
    let response = client().get(&url).send().await.unwrap();
    drop(server.await.unwrap());
    assert_eq!(response.bytes(5).await.unwrap_err().kind(), ErrorKind::Interrupted);
}

#[tokio::test]
async fn silence_and_slowness_time_out() {
    let impatient = Client::builder().allow_http().idle_timeout(BRIEF);
    let impatient = impatient.connect_timeout(Duration::from_secs(60)).build().unwrap();
    let (url, _server) = serve("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab").await;
    let error = impatient.get(&url).send().await.unwrap().bytes(5).await.unwrap_err();
    assert_eq!(error.cause(), "the server sent nothing for 50ms");

    let (url, _server) = serve("").await;
    let error = client().get(&url).timeout(BRIEF).send().await.unwrap_err();
    assert_eq!(error.cause(), "no complete answer within 50ms");
    assert!(error.is_transient());
}

#[tokio::test]
async fn a_refused_connection_names_the_cause_and_not_the_query() {
    let unlistening = TcpSocket::new_v4().unwrap();
    unlistening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/a", unlistening.local_addr().unwrap());
    let error = client().get(&format!("{url}?Signature=hush")).send().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connect);
    assert!(error.to_string().starts_with(&format!("{url}: cannot connect: Connection refused")));
    assert!(!format!("{error:?}").contains("hush"));
}

#[tokio::test]
async fn bad_requests_are_refused_before_anything_is_sent() {
    let (url, _server) = serve("HTTP/1.1 204 No Content\r\n\r\n").await;
    let strict = Client::builder().build().unwrap();
    for (request, cause) in [
        (strict.get(&url), "plain HTTP is not allowed here; use https://"),
        (client().get(&url.replace("http", "ftp")), "the URL must start with https://"),
        (client().get(&url.replace("//", "//me:hush@")), "a URL cannot hold a user name"),
        (client().get(&format!("{url} x")), "not a URL"),
        (client().get(&url).bearer("hush\r\nX: y"), "the header \"authorization\" holds"),
    ] {
        let error = request.send().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.cause().starts_with(cause), "{error}");
        assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    }
}

#[test]
fn redaction_keeps_only_scheme_host_and_path() {
    assert_eq!(redact_url("https://u:p@h:1/a@b?q=1#f"), "https://h:1/a@b");
    assert_eq!(redact_url("h/a\n?q"), "h/a");
}
