//! `tommy setup --alias`. The real zsh and fish are in tests/real.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

/// The harnesses, and the `tommy` on `PATH`, only say how they were called.
pub fn user_of(shell: &str) -> Sandbox {
    let user = Sandbox::new().var("SHELL", format!("/bin/{shell}"));
    for harness in ["claude", "codex", "gemini"] {
        user.program(harness, &format!(r#"echo "{harness} with $#""#));
    }
    user.program("tommy", r#"echo "tommy $*""#);
    user
}

/// What an interactive shell prints for this line.
pub fn typed(user: &Sandbox, shell: impl AsRef<Path>, line: &str) -> String {
    let mut command = user.outside(shell.as_ref());
    // With a terminal of its own to take, an interactive shell would stop the tests' process.
    // SAFETY: `setsid` is safe between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, || Ok(nix::unistd::setsid().map(drop)?)) };
    Ran::of(command.args(["-i", "-c", line])).ok().trim().to_owned()
}

#[test]
fn bash_goes_through_tommy_but_keeps_the_users_own_aliases_and_works_without_tommy() {
    let user = user_of("bash");
    user.write(user.home.join(".bashrc"), "# alias claude=old\nalias codex='codex --yolo'\n. ~/more\n");
    user.write(user.home.join("more"), "gemini() { echo my gemini; }\n");
    let ran = user.tommy(&["setup", "--alias"]);
    assert_has(ran.ok(), "alias claude='tommy claude'");
    assert_has(&ran.stderr, ".bashrc has your own `codex`, which stays");
    assert_eq!(typed(&user, "bash", "claude -p 'a b'; codex; gemini"), "tommy claude -p a b\ncodex with 1\nmy gemini");
    assert_has(user.tommy(&["setup", "--alias"]).ok(), "Nothing was changed.");
    assert!(!user.home.join(".claude.json").exists() && !user.home.join(".zshrc").exists());

    fs::remove_file(user.root.join("bin/tommy")).unwrap();
    assert_eq!(typed(&user, "bash", "claude"), "claude with 0");
    user.tommy(&["setup", "--alias"]).ok();
    assert_eq!(typed(&user, "bash", "claude --version"), "claude with 1");
    assert_has(&user.read(user.home.join(".bashrc")), concat!(env!("CARGO_BIN_EXE_tommy"), " claude"));
}

#[test]
fn removal_leaves_each_file_byte_for_byte_as_it_was() {
    let user = user_of("zsh");
    let files = [".bashrc", ".zshrc", ".config/fish/config.fish"].map(|file| user.home.join(file));
    let contents: [&[u8]; 6] =
        [b"", b"\n", b"export KEY=hunter2", b"a\n\n\n", b"# caf\xe9\r\nb\r\n", b"\xef\xbb\xbf# \xe6\x95\xb0\n"];
    for (content, removal) in
        contents.into_iter().zip([&["setup", "--remove"][..], &["setup", "--alias", "--remove"]].iter().cycle())
    {
        files.iter().for_each(|file| drop(user.write(file, content)));
        assert_lacks(user.tommy(&["setup", "--alias", "--dry-run"]).ok(), "hunter2");
        assert!(files.iter().all(|file| fs::read(file).unwrap() == content));
        user.tommy(&["setup", "--alias"]).ok();
        assert!(files.iter().all(|file| fs::read(file).unwrap().len() > content.len()));
        user.tommy(removal).ok();
        files.iter().for_each(|file| assert_eq!(fs::read(file).unwrap(), content));
    }
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    user.tommy(&["setup", "--alias"]).ok();
    assert_eq!(files.each_ref().map(|file| file.exists()), [false, true, false]);
    user.tommy(&["setup", "--alias", "--remove"]).ok();
    assert!(!files[1].exists());
}

#[test]
fn a_linked_file_stays_linked_and_later_lines_stay_lines() {
    let user = user_of("bash");
    let real = user.write(user.home.join("my dotfiles/bashrc"), "A=1");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("my dotfiles/bashrc", user.home.join(".bashrc")).unwrap();
    user.tommy(&["setup", "--alias", "claude"]).ok();
    user.write(&real, user.read(&real) + "B=2\n");
    user.tommy(&["setup", "--alias", "codex"]).ok();
    assert_eq!(typed(&user, "bash", "claude; codex; gemini"), "tommy claude\ntommy codex\ngemini with 0");
    user.tommy(&["setup", "--alias", "--remove", "claude"]).ok();
    assert_eq!(typed(&user, "bash", "claude; codex"), "claude with 0\ntommy codex");
    user.tommy(&["setup", "--alias", "--remove"]).ok();
    assert_eq!(user.read(&real), "A=1\nB=2\n");
    assert!(user.home.join(".bashrc").is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn what_cannot_be_edited_safely_is_left_alone() {
    let user = user_of("bash");
    let file = user.home.join(".bashrc");
    user.tommy(&["setup", "--alias"]).ok();
    let written = user.read(&file);
    for (content, problem) in [
        (written.replace("fi\n", "  alias ll='ls -l'\nfi\n"), "a line of your own"),
        (written.replace("# <<<", "#"), "is missing"),
    ] {
        user.write(&file, &content);
        assert_has(user.tommy(&["setup", "--remove"]).fails(1), problem);
        assert_eq!(user.read(&file), content);
    }
    user.write(&file, "");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o444)).unwrap();
    assert_has(user.tommy(&["setup", "--alias"]).fails(1), "it is read-only");
    assert_has(user.tommy(&["setup", "--alias", "cluade"]).fails(1), "unknown harness");
    assert_has(user_of("tcsh").tommy(&["setup", "--alias"]).fails(1), "not bash, zsh or fish");
    assert_has(user.var("TOMMY_SESSION", "0a1b2c3d").tommy(&["setup", "--alias"]).fails(1), "only a person");
}
