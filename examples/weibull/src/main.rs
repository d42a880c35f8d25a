//! The `hmm` command with one more family.

fn main() -> std::process::ExitCode {
    hmm_cli::run(hmm_emissions::families().with(hmm_weibull::Weibull::FAMILY))
}
