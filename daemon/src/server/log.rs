//! The daemon's log: a file a day for a week, each with a ceiling. `TOMMY_LOG` sets its level.

use std::{
    io::{self, Write},
    sync::Mutex,
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use tommy_proto::{IoContext, Paths, Result};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

/// Limit (daemon): Days of the daemon's log. Older ones are deleted.
const DAYS_KEPT: usize = 7;
/// A fault that repeats in a loop must not fill the disk.
/// Limit (daemon): Bytes in a day of the daemon's log. Further lines are dropped.
const BYTES_PER_DAY: usize = 8 << 20;

pub(super) fn start(paths: &Paths) -> Result<()> {
    std::fs::create_dir_all(paths.logs()).doing("create", paths.logs())?;
    let builder = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
    let file = builder.filename_prefix("tommyd").filename_suffix("log").build(paths.logs())?;
    // A daemon that is started again and again shares the day's ceiling with the earlier ones.
    let day = today();
    let written = std::fs::metadata(paths.logs().join(format!("tommyd.{day}.log"))).map_or(0, |file| file.len());
    let log = Log { file, day, written: written as usize };
    let wanted = std::env::var("TOMMY_LOG").unwrap_or_default();
    let level = if wanted.is_empty() { Ok(LevelFilter::INFO) } else { wanted.parse() };
    let own_level = level.clone().unwrap_or(LevelFilter::INFO);
    // Below `info`, libraries log SQL and HTTP traffic, which may hold a user's text.
    let filter = Targets::new().with_default(own_level.min(LevelFilter::INFO)).with_target("tommy_daemon", own_level);
    tracing_subscriber::registry().with(fmt::layer().with_writer(Mutex::new(log))).with(filter).init();
    if level.is_err() {
        tracing::warn!("TOMMY_LOG={wanted:?} is none of off, error, warn, info, debug and trace, so it is ignored");
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}

struct Log {
    file: RollingFileAppender,
    day: Date,
    written: usize,
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let today = today();
        if self.day != today {
            self.day = today;
            self.written = 0;
        }
        if self.written < BYTES_PER_DAY {
            self.written += line.len();
            self.file.write_all(line)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn today() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}
