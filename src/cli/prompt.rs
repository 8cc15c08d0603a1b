//! Questions in a terminal. No lock is held while one is open.

use dialoguer::theme::ColorfulTheme;
use dialoguer::{FuzzySelect, Input, MultiSelect, Select};

use crate::error::{Error, ErrorKind, Result};
use crate::interrupt;
use crate::text::printable;

const ROWS: usize = 15;

pub fn cancelled() -> Error {
    ErrorKind::NotConfirmed.because("cancelled; nothing was changed")
}

pub fn not_confirmed() -> Error {
    ErrorKind::NotConfirmed
        .because("nothing was changed, since there is no terminal to ask in")
        .hint("add --yes to apply this, or --dry-run to only preview it")
}

/// Escape and Ctrl-C both cancel, and leave the cursor showing.
fn ask<T>(question: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    let _signals = interrupt::defer();
    let answer = question(&ColorfulTheme::default());
    _ = console::Term::stderr().show_cursor();
    interrupt::check()?;
    answer.ok().flatten().ok_or_else(cancelled)
}

fn escaped(items: &[String]) -> Vec<String> {
    items
        .iter()
        .map(|item| printable(item).into_owned())
        .collect()
}

pub fn one_of<T: Clone>(prompt: &str, options: &[(String, T)]) -> Result<T> {
    let labels = escaped(
        &options
            .iter()
            .map(|(label, _)| label.clone())
            .collect::<Vec<_>>(),
    );
    let select = |theme: &ColorfulTheme| {
        Select::with_theme(theme)
            .with_prompt(printable(prompt))
            .items(&labels)
            .default(0)
            .max_length(ROWS)
            .interact_opt()
    };
    ask(select).map(|chosen| options[chosen].1.clone())
}

/// Whether each item is chosen. All start out so.
pub fn some_of(prompt: &str, items: &[String]) -> Result<Vec<bool>> {
    let prompt = format!("{prompt} (space toggles, a toggles all, enter goes on)");
    let checked = escaped(items).into_iter().map(|item| (item, true));
    let positions = ask(|theme| {
        MultiSelect::with_theme(theme)
            .with_prompt(prompt)
            .items_checked(checked)
            .max_length(ROWS)
            .interact_opt()
    })?;
    let mut chosen = vec![false; items.len()];
    for position in positions {
        chosen[position] = true;
    }
    Ok(chosen)
}

pub fn search(prompt: &str, items: &[String]) -> Result<usize> {
    ask(|theme| {
        FuzzySelect::with_theme(theme)
            .highlight_matches(false)
            .with_prompt(prompt)
            .items(escaped(items))
            .default(0)
            .max_length(ROWS)
            .interact_opt()
    })
}

/// Asks again until `check` accepts the text.
pub fn text(prompt: &str, initial: &str, check: impl Fn(&str) -> Result<()>) -> Result<String> {
    let validate = |text: &String| {
        check(text).map_err(|error| {
            printable(error.to_string().lines().next().unwrap_or_default()).into_owned()
        })
    };
    let input = |theme: &ColorfulTheme| {
        Input::with_theme(theme)
            .with_prompt(prompt)
            .with_initial_text(printable(initial))
            .validate_with(validate)
            .interact_text()
            .map(Some)
    };
    ask(input)
}

pub fn confirm(action: &str) -> Result<()> {
    let options = [
        (format!("{action} (yes)"), true),
        ("Cancel (no)".to_owned(), false),
    ];
    if decide(action, &options)? {
        Ok(())
    } else {
        Err(cancelled())
    }
}

/// Terraform's users type yes or no, and a plain menu would ignore the letters and take its first item.
pub fn decide<T: Clone>(prompt: &str, options: &[(String, T)]) -> Result<T> {
    search(
        prompt,
        &options
            .iter()
            .map(|(label, _)| label.clone())
            .collect::<Vec<_>>(),
    )
    .map(|chosen| options[chosen].1.clone())
}

/// As `decide`, but the answer is a word that must be typed in full. Any other answer, and Enter alone, gives `None`.
pub fn decide_by_word<T: Clone>(options: &[(String, &str, T)]) -> Result<Option<T>> {
    let offers: Vec<String> = options
        .iter()
        .map(|(label, word, _)| format!("{label} ({word})"))
        .collect();
    let typed: String = ask(|theme| {
        Input::with_theme(theme)
            .with_prompt(format!("{}. Type one of those words", offers.join(", ")))
            .allow_empty(true)
            .interact_text()
            .map(Some)
    })?;
    let chosen = options.iter().find(|(_, word, _)| typed.trim() == *word);
    Ok(chosen.map(|(_, _, answer)| answer.clone()))
}
