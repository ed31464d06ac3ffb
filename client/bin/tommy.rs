fn main() -> std::process::ExitCode {
    tommy_client::main()
}
