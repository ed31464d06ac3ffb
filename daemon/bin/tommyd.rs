fn main() -> std::process::ExitCode {
    tommy_daemon::main()
}
