#![allow(dead_code)]
mod addr;
mod backend;
mod config;
mod journal;
mod ops;
mod txn;
mod environment;
mod terraform;
mod edit;
mod infer;
mod error;
mod interrupt;
mod state;
#[cfg(test)]
mod testing;
mod text;
