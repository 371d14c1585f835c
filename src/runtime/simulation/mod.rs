//! Runs generated flows on the real runtime and store, injecting a fault into each disk write,
//! sync and capability call in turn. `SIMULATION_SEEDS=FROM..TO` selects other seeds.

mod capabilities;
mod disk;
mod flows;
mod process;
mod store;
mod violation;

use std::collections::BTreeMap;
use std::rc::Rc;

use rayon::prelude::*;

use self::capabilities::{CallFault, SimulatedCapabilities};
use self::disk::{DiskFault, SimulatedDisk};
use self::process::SimulatedProcess;
use self::violation::Violation;
use super::CompiledFlow;
use crate::store::redb_store::database::database_builder;
use crate::util::environment::Environment;
use crate::util::value::{self, Value, ValueExt};

#[derive(Clone, Copy, Debug)]
enum InjectedFault {
    None,
    Disk(usize, DiskFault),
    Call(usize, CallFault),
}

#[test]
fn every_write_is_applied_exactly_once_under_any_fault() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..12".to_owned());
    let (from, to) = seeds.split_once("..").expect("SIMULATION_SEEDS must be FROM..TO");
    let seeds = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let empty_disk = SimulatedDisk::new(Vec::new(), None);
    drop(database_builder().create_with_backend(empty_disk.clone()).unwrap());
    let empty_disk = empty_disk.take_image(&mut fastrand::Rng::with_seed(0));
    let case_count: usize =
        seeds.clone().into_par_iter().map(|seed| run_all_faults(seed, &empty_disk)).sum();
    println!("seeds {seeds:?}: {case_count} runs with a fault");
    assert!(case_count > 0);
}

fn run_all_faults(seed: u64, empty_image: &[u8]) -> usize {
    let directory = tempfile::tempdir().unwrap();
    flows::generate_project(seed, directory.path());
    let environment = Environment::new(directory.path().canonicalize().unwrap());
    let flow = CompiledFlow::compile(flows::FLOW_FILE.as_ref(), &environment)
        .unwrap_or_else(|errors| panic!("seed {seed}: {errors}"));
    let baseline = SimulationResult::run(&flow, seed, InjectedFault::None, empty_image)
        .unwrap_or_else(|reason| panic!("seed {seed}: {reason}"));
    let disk_faults = (0..baseline.disk_operation_count)
        .flat_map(|index| DiskFault::ALL.map(|kind| InjectedFault::Disk(index, kind)));
    let call_faults = (0..baseline.call_count)
        .flat_map(|index| CallFault::ALL.map(|kind| InjectedFault::Call(index, kind)));
    let check = |fault: &InjectedFault| {
        if let Err(reason) = SimulationResult::run(&flow, seed, *fault, empty_image)
            .and_then(|case| case.check_against_baseline(&baseline))
        {
            panic!("seed {seed}, {fault:?}: {reason}\n{}", flow.plan.sources[0].text);
        }
    };
    disk_faults.chain(call_faults).inspect(check).count()
}

struct SimulationResult {
    output: Value,
    /// The writes that the capabilities received, keyed by the path of the step that sent them.
    writes: BTreeMap<String, Vec<String>>,
    /// The operation and call counts are those of the first process.
    disk_operation_count: usize,
    call_count: usize,
}

impl SimulationResult {
    /// Runs the flow and resumes it until it succeeds. Some resumes get an additional fault.
    fn run(
        flow: &CompiledFlow,
        seed: u64,
        mut fault: InjectedFault,
        empty_image: &[u8],
    ) -> Result<Self, Violation> {
        let mut rng = fastrand::Rng::with_seed(
            seed ^ u64::from(format!("{fault:?}").bytes().map(u32::from).sum::<u32>()),
        );
        let capabilities = Rc::new(SimulatedCapabilities::new(seed));
        let (mut image, mut counts) = (empty_image.to_vec(), None);
        for process_index in 0..20 {
            let disk = SimulatedDisk::new(
                image,
                if let InjectedFault::Disk(index, kind) = fault {
                    Some((index, kind))
                } else {
                    None
                },
            );
            capabilities.begin_process(
                disk.clone(),
                if let InjectedFault::Call(index, kind) = fault {
                    Some((index, kind))
                } else {
                    None
                },
            );
            let process = SimulatedProcess {
                flow,
                capabilities: &capabilities,
                disk: &disk,
                is_inline: (seed + process_index).is_multiple_of(2),
                replaces_flow: rng.bool(),
            };
            // Until its fault, the first process must be scheduled as in the baseline.
            let final_output = process.run(&mut fastrand::Rng::with_seed(seed + process_index))?;
            let (disk_operation_count, call_count) =
                *counts.get_or_insert((disk.operation_count(), capabilities.call_count()));
            if let Some(output) = final_output {
                return Ok(Self {
                    output,
                    writes: capabilities.collect_writes(),
                    disk_operation_count,
                    call_count,
                });
            }
            image = disk.take_image(&mut rng);
            fault = match rng.u8(0..8) {
                0 if process_index < 3 => {
                    InjectedFault::Disk(rng.usize(0..40), DiskFault::PowerLoss)
                }
                1 if process_index < 3 => InjectedFault::Call(
                    rng.usize(0..3),
                    CallFault::ALL[rng.usize(..CallFault::ALL.len())],
                ),
                _ => InjectedFault::None,
            };
        }
        Err(Violation::NeverFinishes)
    }

    fn check_against_baseline(&self, baseline: &Self) -> Result<(), Violation> {
        let mut tolerated = Vec::new();
        compare_outputs(&baseline.output, &self.output, "", &mut tolerated)?;
        let was_tolerated = |step: &str| {
            tolerated.iter().any(|path| {
                step.strip_prefix(path)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
            })
        };
        for (step, bodies) in &self.writes {
            if bodies.len() > 1 {
                return Err(Violation::DuplicateWrite { step: step.clone(), count: bodies.len() });
            }
            // A random value that was sent must appear in the run's final output.
            let random = bodies[0].split('"').find(|text| text.starts_with("uuid-"));
            if !was_tolerated(step)
                && random.is_some_and(|uuid| !value::to_json(&self.output).contains(uuid))
            {
                return Err(Violation::LostRandomValue {
                    step: step.clone(),
                    body: bodies[0].clone(),
                });
            }
        }
        match baseline
            .writes
            .keys()
            .find(|step| !self.writes.contains_key(*step) && !was_tolerated(step))
        {
            Some(step) => Err(Violation::LostWrite { step: step.clone() }),
            None => Ok(()),
        }
    }
}

/// Compares `actual` with `baseline` and appends the paths of tolerated failures to `tolerated`.
/// Outputs are keyed by step id, so `path` is also a step path.
fn compare_outputs(
    baseline: &Value,
    actual: &Value,
    path: &str,
    tolerated: &mut Vec<String>,
) -> Result<(), Violation> {
    if actual.get_member("error").is_some() {
        tolerated.push(path.to_owned());
        return Ok(());
    }
    // A failure in the fault-free baseline is caused by the flow itself, so it must recur.
    match (baseline, actual) {
        _ if actual.get_member("assumed").is_some() && baseline.get_member("error").is_none() => {
            Ok(())
        }
        (Value::Obj(baseline), Value::Obj(actual)) if baseline.keys().eq(actual.keys()) => {
            baseline.iter().zip(actual.values()).try_for_each(|((key, baseline), actual)| {
                let path = format!("{path}/{}", key.as_str().unwrap());
                compare_outputs(baseline, actual, path.trim_start_matches('/'), tolerated)
            })
        }
        (Value::Arr(baseline), Value::Arr(actual)) if baseline.len() == actual.len() => {
            (0..baseline.len()).try_for_each(|index| {
                compare_outputs(
                    &baseline[index],
                    &actual[index],
                    &format!("{path}[{index}]"),
                    tolerated,
                )
            })
        }
        _ if baseline == actual
            || [baseline, actual]
                .iter()
                .all(|value| value.as_str().is_some_and(|text| text.starts_with("uuid-"))) =>
        {
            Ok(())
        }
        _ => Err(Violation::WrongOutput {
            path: path.to_owned(),
            actual: actual.to_string(),
            expected: baseline.to_string(),
        }),
    }
}
