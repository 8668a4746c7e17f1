//! What commands may do: servers of their own, the network when granted, and the grants in the settings.

use capstan_sandbox::{Backend, End, Error};

use crate::bench::{Bench, LONG, greet, greeter, quoted, read, run, write};
use crate::promises::{connect, serve_socket};

on_every_backend!([
    test_server_on_loopback_answers_later_commands,
    what_the_network_installs_is_seen_by_later_commands,
    granted_ports_variables_and_files_are_there,
    setup_runs_once_for_each_start_and_its_daemons_stay,
    failed_setup_is_reported_and_nothing_runs,
]);

const SERVER: &str = "python3 -c 'import os, socket
server = socket.create_server((\"\", 0))
print(server.getsockname()[1], file=open(\"draft\", \"w\"), flush=True); os.rename(\"draft\", \"port\")
while True:
    with server.accept()[0] as client: client.send(b\"served\")'";
const CLIENT: &str = "until [ -e port ]; do sleep 0.02; done; cat </dev/tcp/127.0.0.1/$(cat port)";

async fn test_server_on_loopback_answers_later_commands(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let needs_network = backend == Backend::Landlock && bench.disclaims("loopback");
    let server = SERVER.replace("(\"\",", if needs_network { "(\"127.0.0.1\"," } else { "(\"\"," });
    sandbox.start(&server, needs_network).await.unwrap();
    let without_blocking = "python3 -c 'import socket
print(socket.create_connection((\"127.0.0.1\", int(open(\"port\").read())), timeout=60).recv(9).decode(), end=\"\")'";
    for client in [CLIENT, without_blocking] {
        assert_eq!(sandbox.run(client, LONG, needs_network).await.unwrap().text, "served");
    }
    sandbox.close().await;
}

async fn what_the_network_installs_is_seen_by_later_commands(backend: Backend) {
    let bench = Bench::new(backend);
    write(bench.checkout("deps/CACHEDIR.TAG"), "");
    let (sandbox, port) = (bench.sandbox(), greeter());
    let bystander = sandbox.start("sleep 600", false).await.unwrap();
    assert_eq!(run(&sandbox, "[ -e deps/new ] || echo missing").await, "missing\n");
    let install = sandbox.run(&format!("{} >deps/new; rm deps/lib.txt", greet(port)), LONG, true).await.unwrap();
    assert_eq!((&*install.text, install.end), ("", End::Exit(0)));
    assert_eq!(run(&sandbox, "cat deps/new; [ -e deps/lib.txt ] || echo gone").await, "hello\ngone\n");
    assert!(!run(&sandbox, &greet(port)).await.contains("hello") || backend == Backend::Seatbelt);
    assert_eq!(sandbox.poll(bystander, false).await.unwrap().end, End::Running);
    sandbox.close().await;
    assert_eq!(bench.once("cat deps/new").await, "hello\n");
    assert!(!bench.checkout("deps/new").exists() && bench.checkout("deps/lib.txt").exists());
}

async fn granted_ports_variables_and_files_are_there(backend: Backend) {
    let mut bench = Bench::new(backend);
    let (port, file, socket) = (greeter(), bench.root.join("state/skills/one.md"), bench.root.join("database"));
    write(&file, "skill\n");
    serve_socket(&socket);
    bench.config.ports.push(port);
    bench.config.variables.insert("DATABASE".into(), "a b=价".into());
    bench.config.files.extend([bench.root.join("state/skills"), ".env".into(), socket.clone()]);
    assert_eq!(bench.once(&format!("echo $DATABASE; cat {} .env", quoted(file))).await, "a b=价\nskill\nSECRET\n");
    assert!(bench.once(&greet(port)).await == "hello\n" || bench.disclaims("loopback"));
    assert!(bench.once(&connect(&quoted(socket))).await == "b'SECRET'\n" || bench.disclaims("own sockets"));
}

async fn setup_runs_once_for_each_start_and_its_daemons_stay(backend: Backend) {
    let mut bench = Bench::new(backend);
    bench.config.setup = Some("echo ran >>count; while :; do echo noise; : >alive; sleep 0.02; done &".into());
    let sandbox = bench.sandbox();
    for network in [false, true, false] {
        let output = sandbox.run("rm -f alive; until [ -e alive ]; do sleep 0.02; done", LONG, network).await.unwrap();
        assert_eq!(output.end, End::Exit(0));
    }
    sandbox.close().await;
    assert_eq!(bench.once("cat count").await, "ran\nran\n");
}

async fn failed_setup_is_reported_and_nothing_runs(backend: Backend) {
    let mut bench = Bench::new(backend);
    bench.config.setup = Some("echo no database; exit 4".into());
    let error = bench.sandbox().run("echo x >code.txt", LONG, false).await.unwrap_err();
    assert!(matches!(error, Error::Setup { .. }) && !error.may_have_run());
    assert!(error.to_string().contains("status 4:\nno database\n hint:"), "{error}");
    assert_eq!(read(bench.config.workspace.join("code.txt")), "original\n");
}
