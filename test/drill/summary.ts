/** A Vitest reporter that adds the drill's runs up. */
function tally(runs) {
  const having = (holds) => runs.filter(holds).length;
  const pauses = runs.flatMap(({ pauseMs }) => pauseMs ?? []);
  return {
    runs: runs.length,
    violations: having(({ violation }) => violation),
    succeeded: having(({ state }) => state === 'succeeded'),
    'stopped safely': having(({ state }) => state && state !== 'succeeded'),
    'needed Retry': having(({ retried }) => retried),
    'longest pause (ms)': pauses.length > 0 ? Math.round(Math.max(...pauses)) : null,
  };
}

export default class Summary {
  onTestRunEnd(modules) {
    const runs = modules.flatMap((module) => [...module.children.allTests()].flatMap((test) => test.meta().runs ?? []));
    for (const key of ['runbook', 'fault']) {
      const groups = [...new Set(runs.map((run) => run[key]))].sort();
      const rows = groups.map((group) => [group, tally(runs.filter((run) => run[key] === group))]);
      console.table({ ...Object.fromEntries(rows), all: tally(runs) });
    }
    if (runs.length === 0) process.exitCode = 1;
  }
}
