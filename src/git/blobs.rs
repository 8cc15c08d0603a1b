//! Files as git stores them, from one `git cat-file --batch`. No filter or attribute changes them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::{Repository, command, not_started};
use crate::error::Result;

pub struct Blobs {
    git: Child,
    answers: BufReader<ChildStdout>,
}

impl Blobs {
    pub fn of(repository: &Repository) -> Result<Self> {
        let start = || {
            let mut git = command(&repository.root)
                .args(["cat-file", "--batch"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            let answers = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
            Ok(Self { git, answers })
        };
        start().map_err(|cause| not_started(&cause))
    }

    /// The content that has this id, unless it is larger than `limit`. After that, nothing more can be read.
    pub fn read(&mut self, id: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let requests = self.git.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size: u64 = (header.trim_end().split_once(" blob "))
            .and_then(|(_, size)| size.parse().ok())
            .ok_or_else(|| io::Error::other("the repository lacks its content"))?;
        if size > limit {
            self.git.stdin = None;
            return Ok(None);
        }
        let mut content = Vec::new();
        self.answers.by_ref().take(size).read_to_end(&mut content)?;
        // A line feed follows the content, so this also fails if the content was cut short.
        self.answers.read_exact(&mut [0])?;
        Ok(Some(content))
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        _ = self.git.kill();
        _ = self.git.wait();
    }
}
