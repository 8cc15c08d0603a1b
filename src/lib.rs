#![allow(dead_code)]
mod addr;
mod config;
mod edit;
mod infer;
mod error;
mod interrupt;
mod state;
#[cfg(test)]
mod testing;
mod text;
