//! `spark-submit` and its folder, neither of which outlives urec.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};

/// Reads the id of a process group. When its input closes, as it does however urec ends, it stops
/// the group and removes the folder.
const JANITOR: &str = r#"
trap '' HUP INT TERM
if read -r group; then
  read -r _
  kill -s TERM -- "-$group"
  tries=100
  while kill -s 0 -- "-$group"; do
    [ $((tries -= 1)) -gt 0 ] || { kill -s KILL -- "-$group"; break; }
    sleep 0.1
  done
fi
rm -rf "$1"
"#;

/// A private temporary folder, and a program that works in it.
pub struct Workplace {
    folder: PathBuf,
    janitor: Child,
    program: Option<Child>,
}

impl Workplace {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("urec-spark-").tempdir()?;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR, "urec-janitor"]).arg(folder.path());
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let janitor = spawn_as_group(&mut janitor)?;
        Ok(Self { folder: folder.keep(), janitor, program: None })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts the program. The lines of both its outputs come through the channel, until it ends.
    pub fn start(&mut self, mut command: Command) -> io::Result<Receiver<String>> {
        // A pipe for each, so that the lines of one never break into those of the other.
        let (output, output_end) = io::pipe()?;
        let (errors, errors_end) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(output_end).stderr(errors_end);
        let group = self.program.insert(spawn_as_group(&mut command)?).id();
        self.janitor.stdin.iter_mut().try_for_each(|input| writeln!(input, "{group}"))?;
        let (sender, lines) = channel();
        forward(output, sender.clone());
        forward(errors, sender);
        Ok(lines)
    }
}

impl Drop for Workplace {
    fn drop(&mut self) {
        drop(self.janitor.stdin.take());
        for child in self.program.iter_mut().chain([&mut self.janitor]) {
            let _ = child.wait();
        }
    }
}

/// In a group of its own, a process is not hit by Ctrl-C, and can be stopped with all its children.
fn spawn_as_group(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

fn forward(output: impl Read + Send + 'static, lines: Sender<String>) {
    std::thread::spawn(move || {
        let mut read = BufReader::new(output).split(b'\n').map_while(Result::ok);
        read.try_for_each(|line| lines.send(String::from_utf8_lossy(&line).into_owned()))
    });
}
