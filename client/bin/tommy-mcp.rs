fn main() -> std::process::ExitCode {
    tommy_client::mcp::main()
}
