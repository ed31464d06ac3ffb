//! The daemon's log: a file a day for a week, each with a ceiling.

use std::{
    io::{self, Write},
    sync::Mutex,
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use tommy_proto::{IoContext, Paths, Result};
use tracing_appender::rolling::{RollingFileAppender, Rotation};

const DAYS_KEPT: usize = 7;
/// A fault that repeats in a loop must not fill the disk.
const BYTES_PER_DAY: usize = 8 << 20;

pub fn start(paths: &Paths) -> Result<()> {
    std::fs::create_dir_all(paths.logs()).doing("create", paths.logs())?;
    let builder = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
    let file = builder.filename_prefix("tommyd").filename_suffix("log").build(paths.logs())?;
    // A daemon that is started again and again shares the day's ceiling with the earlier ones.
    let day = today();
    let written = std::fs::metadata(paths.logs().join(format!("tommyd.{day}.log"))).map_or(0, |file| file.len());
    let log = Log { file, day, written: written as usize };
    tracing_subscriber::fmt().with_writer(Mutex::new(log)).with_max_level(tracing::Level::INFO).init();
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
            (self.day, self.written) = (today, 0);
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
