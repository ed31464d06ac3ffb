//! Drafts agents from work that keeps coming back and keeps going well. docs/guide/learning.md describes it.

mod agents;
mod decide;
mod draft;
mod gates;
mod guidance;
mod pattern;
mod proposals;
mod reports;
mod skill;
mod work;

pub use guidance::guidance;
pub use proposals::record_work;
pub use work::Work;

use crate::base::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(reports::queue).add(reports::show).add(reports::summary).add(reports::health).add(reports::audit);
    routes.add(decide::decide);
}
