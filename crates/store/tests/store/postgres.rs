//! What only a server has: a URL, TLS, other machines, restarts and lost answers.

use capstan_store::Postgres;

#[test]
fn a_bad_url_is_refused_without_being_repeated() {
    for (url, cause) in [
        ("mysql://ann:hunter2@localhost/db", "does not start with"),
        ("host=localhost password=hunter2", "does not start with"),
        ("postgres://ann:hun@hunter2@localhost/db", "more than one @"),
        ("postgres://ann:hunter2/db", "bad port"),
        ("postgres://ann@localhost/db?hunter2=1", "unknown or bad option"),
        ("postgres://ann@localhost/db?sslmode=hunter2", "sslmode"),
        ("postgres://ann:hunter2@/db", "names no host"),
    ] {
        let error = Postgres::new(url, None).err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{url}: {error}");
    }
}

mod counterparts {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};
    use std::sync::{Arc, Mutex};
    use std::time::Duration;

    use capstan_store::{Error, Head, Integrity, Postgres, Store};
    use capstan_testkit::PostgresServer;

    use crate::site::{Site, batch};

    /// The next time that these bytes pass, in either direction, they are lost; and the line is cut, or left hanging.
    type Trap = Arc<Mutex<Option<(&'static [u8], bool)>>>;

    fn behind_relay(site: &Site) -> (Store, Trap) {
        let (listener, trap) = (TcpListener::bind("127.0.0.1:0").unwrap(), Trap::default());
        let (port, set) = (site.database.as_ref().unwrap().0.port, trap.clone());
        let url = site.url().replace(&format!("127.0.0.1:{port}"), &listener.local_addr().unwrap().to_string());
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, trap) = (from.try_clone().unwrap(), to.try_clone().unwrap(), set.clone());
                    std::thread::spawn(move || relay(from, to, &trap));
                }
            }
        });
        (site.at(&url).unwrap(), trap)
    }

    fn relay(mut from: TcpStream, mut to: TcpStream, trap: &Trap) {
        let mut buffer = vec![0; 1 << 16];
        to.set_nodelay(true).unwrap();
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let passing = &buffer[..length];
            let sprung = trap.lock().unwrap().take_if(|(bytes, _)| passing.windows(bytes.len()).any(|at| at == *bytes));
            match sprung {
                Some((_, true)) => return,
                None if to.write_all(passing).is_ok() => {}
                _ => break,
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }

    #[test]
    fn a_commit_whose_request_or_answer_is_lost_happens_once() {
        let site = Site::postgres();
        let (store, trap) = behind_relay(&site);
        let mut writer = store.clone().create(|| "a".into()).unwrap();
        for (round, lost) in [&b"COMMIT\0Z"[..], b"marked"].into_iter().enumerate() {
            let set = || assert!(trap.lock().unwrap().replace((lost, false)).is_none());
            set();
            writer.append(&batch(&["marked"])).unwrap();
            set();
            assert_eq!(store.add("marked", "key", 1, None).unwrap(), Some(round as i64 + 1));
            set();
            assert!(store.put_new("marked", &round.to_string(), "").unwrap());
        }
        assert!(trap.lock().unwrap().is_none());
        assert_eq!(site.bodies("a").unwrap(), ["marked"; 2]);
        assert_eq!(store.get("marked", "key").unwrap().unwrap(), "2");
    }

    #[test]
    fn a_machine_that_stalls_inside_a_commit_holds_up_no_other_for_long() {
        let site = Site::postgres();
        let (store, trap) = behind_relay(&site);
        let mut stalled = store.create(|| "a".into()).unwrap();
        stalled.append(&batch(&["one"])).unwrap();
        *trap.lock().unwrap() = Some((b"marked", true));
        std::thread::scope(|scope| {
            scope.spawn(|| stalled.append(&batch(&["marked"])).unwrap());
            while trap.lock().unwrap().is_some() {
                std::thread::yield_now();
            }
            site.elsewhere().create(|| "b".into()).unwrap().append(&batch(&["other"])).unwrap();
        });
        assert_eq!(site.bodies("a").unwrap(), ["one", "marked"]);
    }

    #[test]
    fn writers_ride_out_crashes_of_the_server_and_keep_their_tasks() {
        let server = Arc::new(PostgresServer::start());
        let site = Site::on(&server);
        let stores = [site.open(), site.elsewhere()];
        let numbers: Vec<String> = (0..100).map(|number| number.to_string()).collect();
        let write = |task: usize| {
            let mut writer = stores[task % 2].clone().create(|| task.to_string()).unwrap();
            for number in &numbers {
                writer.append(&batch(&[number])).unwrap();
                std::thread::sleep(Duration::from_millis(10));
            }
            writer
        };
        let writers: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..10).map(|task| scope.spawn(move || write(task))).collect();
            for reached in [10, 50] {
                while stores[0].last_seq("0").unwrap_or(0) < reached {}
                server.crash();
                server.resume();
            }
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert!(matches!(site.elsewhere().take("0"), Err(Error::Busy(_))));
        writers.iter().for_each(|writer| assert_eq!(site.bodies(writer.id()).unwrap(), numbers));
        assert!(matches!(site.verify(None), Integrity::Intact(Head { events: 1_000, .. })));
    }

    #[test]
    fn another_machine_takes_over_only_by_evicting() {
        let site = Site::postgres();
        let (mut frozen, other) = (site.create("a"), site.elsewhere());
        frozen.append(&batch(&["one"])).unwrap();
        assert!(frozen.store().is_mine("a").unwrap() && matches!(other.clone().take("a"), Err(Error::Busy(_))));
        other.evict("a").unwrap();
        other.take("a").unwrap().append(&batch(&["two"])).unwrap();
        assert!(!frozen.store().is_mine("a").unwrap());
        assert!(matches!(frozen.append(&batch(&["late"])), Err(Error::Fenced(_))));
        assert_eq!(site.bodies("a").unwrap(), ["one", "two"]);
    }

    #[test]
    fn a_machine_needs_the_key_the_password_and_a_known_format() {
        let (site, stranger) = (Site::postgres(), Site::sqlite());
        site.open();
        assert!(matches!(stranger.at(&site.url()), Err(Error::WrongKey(_))));
        stranger.open();
        assert!(matches!(stranger.at(&site.url()), Err(Error::WrongKey(_))));
        let refused = site.at(&site.url().replace("7Qx9", "8Qx9")).err().unwrap().to_string();
        assert!(refused.contains("password authentication failed") && !refused.contains("Qx9"), "{refused}");
        site.sql("UPDATE format SET version = 99");
        assert!(matches!(site.at(&site.url()), Err(Error::Newer(99))));
    }

    #[test]
    fn tls_is_verified_against_the_authority_and_the_name() {
        let server = Arc::new(PostgresServer::start());
        let site = Site::on(&server);
        assert!(matches!(site.at(&format!("{}?sslmode=require", site.url())), Err(Error::Tls(_))));
        let request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        server.shell(&format!("{request} -subj /CN=authority -keyout ca.key -out ca.crt"));
        server.shell(&format!(
            "{request} -subj /CN=server -CA ca.crt -CAkey ca.key -keyout data/server.key -out data/server.crt \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
        server.shell("echo 'ssl = on' >>data/postgresql.conf && sed -i.old 's/^host /hostssl /' data/pg_hba.conf");
        server.crash();
        server.resume();
        let trusting = format!("{}?sslrootcert={}/ca.crt", site.url(), server.folder.display());
        site.at(&trusting).unwrap().put("kind", "key", "value").unwrap();
        for url in [format!("{}?sslmode=require", site.url()), trusting.replace("127.0.0.1", "localhost")] {
            assert!(matches!(site.at(&url), Err(Error::Tls(_))));
        }
        let endless = site.at(&format!("{}?sslrootcert=/dev/zero", site.url()));
        assert!(matches!(endless, Err(Error::Tls(why)) if why.contains("over 4 MiB")));
    }

    #[test]
    fn a_journal_moves_from_sqlite_with_its_chain() {
        let (old, new) = (Site::sqlite(), Site::postgres());
        let postgres = Postgres::new(&new.url(), None).unwrap();
        let mut writer = old.create("a");
        writer.append(&batch(&["one", &"two".repeat(999)])).unwrap();
        writer.store().put("users", "ann", "admin").unwrap();
        assert!(matches!(Store::move_to(old.home(), &postgres), Err(Error::InUse)));
        drop(writer);
        let head = Store::move_to(old.home(), &postgres).unwrap();
        assert!(matches!(Store::open(old.home()), Err(Error::Moved(_))));
        let store = old.at(&new.url()).unwrap();
        store.clone().take("a").unwrap().append(&batch(&["three"])).unwrap();
        assert!(matches!(store.verify(Some(&head)).unwrap(), Integrity::Intact(Head { events: 3, .. })));
        assert_eq!(store.get("users", "ann").unwrap().unwrap(), "admin");
    }
}
