fn main() -> std::process::ExitCode {
    stockroom::cli::main()
}
