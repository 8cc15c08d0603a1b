#![allow(dead_code)]
mod addr;
mod edit;
mod error;
mod interrupt;
mod state;
#[cfg(test)]
mod testing;
mod text;
