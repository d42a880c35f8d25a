//! The `hmm` command, with the built-in families.

fn main() -> std::process::ExitCode {
    hmm_cli::run(hmm_emissions::families())
}
