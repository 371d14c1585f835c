//! Tests runs that stop early, and the requests that resuming them sends.

mod in_doubt;
mod kills;
mod replacement_flow;
mod sessions;
mod store;

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{CommandOutput, Sandbox};

fn spawn_recording(project: &Sandbox, flow: &str) -> Child {
    project.write("flows/flow.yaml", flow);
    project
        .command(&["run", "flows/flow.yaml", "--record-journal", "fix/flow.journal.json"])
        .spawn()
        .unwrap()
}

fn stop_with_signal(child: Child, signal: Signal) -> CommandOutput {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().into()
}
