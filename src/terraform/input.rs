//! A named pipe, which gives a program its input where standard input does not reach it. No byte rests on disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use bytes::Bytes;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::folder::PrivateFolder;
use crate::error::{Error, Result};

/// How often we look whether the program has opened the pipe.
const POLL: Duration = Duration::from_millis(4);

/// Each program that opens the path reads the whole input, for as long as this lives.
pub struct NamedPipe {
    pub path: PathBuf,
    _alive: Sender<()>,
    _folder: PrivateFolder,
}

impl NamedPipe {
    pub fn giving(input: Bytes) -> Result<Self> {
        let folder = PrivateFolder::new()?;
        let path = folder.path().join("input");
        renew(&path).map_err(|cause| Error::io("make the pipe", &path, &cause))?;
        let (alive, dropped) = mpsc::channel();
        let served = path.clone();
        // Nothing waits for this thread, since a program may open the pipe and never read it.
        std::thread::spawn(move || {
            while dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // A failed write shows as a short input, which Terraform refuses.
                _ = serve_reader(&served, &input);
            }
        });
        Ok(Self {
            path,
            _alive: alive,
            _folder: folder,
        })
    }
}

/// Puts a new pipe at the path.
fn renew(path: &Path) -> io::Result<()> {
    let next = path.with_extension("next");
    mkfifo(&next, Mode::S_IRUSR | Mode::S_IWUSR)?;
    fs::rename(next, path)
}

/// Writes the input to the program that has opened the pipe, and fails if none has.
fn serve_reader(path: &Path, input: &[u8]) -> io::Result<()> {
    let mut pipe = File::options()
        .write(true)
        .custom_flags(OFlag::O_NONBLOCK.bits())
        .open(path)?;
    // With the same pipe at the path, a slow reader would get the input twice.
    renew(path)?;
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
    pipe.write_all(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reader_gets_the_whole_input_once_and_no_file_holds_it() {
        let input = Bytes::from(vec![b'x'; 1 << 20]);
        let pipe = NamedPipe::giving(input.clone()).unwrap();
        for _ in 0..3 {
            assert!(fs::read(&pipe.path).unwrap() == input);
            assert!(!pipe.path.is_file());
        }
    }
}
