import { expect, test } from 'vitest';
import { runbooks } from '../../runbooks/registry.js';
import { SCENARIOS } from '../drill/scenarios/index.js';

test.each(runbooks)('the drill has a scenario for $name, on each of its engines', ({ name, engine }) => {
  const own = SCENARIOS.filter((scenario) => scenario.name.split(',')[0] === name);
  const engines = new Set(own.map(({ command }) => (command?.includes(' events') ? 'mongodb' : 'mysql')));
  expect([...engines].sort()).toEqual(engine ? [engine] : ['mongodb', 'mysql']);
});
