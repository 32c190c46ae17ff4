//! A run that is still going. Nothing here is timed: the limit only turns a hang into a failure.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::{Duration, Instant};

use crate::{Case, Outcome};

pub struct Running {
    pub child: Child,
    texts: [Arc<Mutex<String>>; 2],
    readers: Vec<JoinHandle<()>>,
}

#[track_caller]
pub fn eventually<T>(what: impl Fn() -> String, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain for {}", what());
        sleep(Duration::from_millis(5));
    }
}

impl Case {
    pub fn start(&self, flags: &str) -> Running {
        let mut child = self.command(&format!("run q.sql {flags}")).spawn().unwrap();
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let texts: [Arc<Mutex<String>>; 2] = Default::default();
        let read = |(pipe, text): (_, Arc<Mutex<String>>)| {
            spawn(move || {
                BufReader::new(pipe).lines().for_each(|line| *text.lock().unwrap() += &(line.unwrap() + "\n"))
            })
        };
        let readers = pipes.into_iter().zip(texts.clone()).map(read).collect();
        Running { child, texts, readers }
    }

    pub fn path(&self, file: &str) -> std::path::PathBuf {
        self.0.path().join(file)
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().into_iter().flatten();
        itertools::sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())).collect()
    }
}

impl Running {
    pub fn stdout(&self) -> String {
        self.texts[0].lock().unwrap().clone()
    }

    pub fn stderr(&self) -> String {
        self.texts[1].lock().unwrap().clone()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Running) -> bool) {
        eventually(|| format!("{what}:\n{}\n{}", self.stdout(), self.stderr()), || holds(self).then_some(()));
    }

    #[track_caller]
    pub fn prints(&self, part: &str) {
        self.until(part, |run| run.stdout().contains(part));
    }

    #[track_caller]
    pub fn tells(&self, part: &str) {
        self.until(part, |run| run.stderr().contains(part));
    }

    /// To the port on which it says that this table listens.
    pub fn connect(&self, table: &str) -> TcpStream {
        let notice = format!("`{table}` is listening on ");
        self.tells(&notice);
        let address = self.stderr().split(&notice).nth(1).unwrap().lines().next().unwrap().to_owned();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        TcpStream::connect(address).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// A signal is only queued, and a write that is under way still ends. So this waits until the process has stopped.
    pub fn freeze(&self) {
        self.signal("STOP");
        let id = self.child.id().to_string();
        let is_stopped = || match std::fs::read_to_string(format!("/proc/{id}/stat")) {
            Ok(status) => status.contains(") T "),
            Err(_) => Command::new("ps").args(["-o", "stat=", "-p", &id]).output().unwrap().stdout.contains(&b'T'),
        };
        eventually(|| "it to stop".into(), || is_stopped().then_some(()));
    }

    pub fn interrupt(self) -> Outcome {
        self.signal("INT");
        self.end()
    }

    pub fn end(mut self) -> Outcome {
        let stderr = Arc::clone(&self.texts[1]);
        let status = eventually(|| format!("its end:\n{}", stderr.lock().unwrap()), || self.child.try_wait().unwrap());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        Outcome { code: status.code().expect("no signal ends it"), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
