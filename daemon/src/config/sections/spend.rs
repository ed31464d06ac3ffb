//! Settings for prices and budgets.

use tommy_proto::Result;

use crate::config::Reader;

#[derive(Debug, Clone)]
pub struct Settings {}

pub fn read(_r: &mut Reader) -> Result<Settings> {
    Ok(Settings {})
}
