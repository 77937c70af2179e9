import { expect, test } from 'vitest';
import { builtInRunbooks } from '../../runbooks/registry.js';
import { SCENARIOS } from '../drill/scenarios/index.js';

test.each(builtInRunbooks)('the drill has a scenario for $name, on each of its engines', ({ name, engine }) => {
  for (const each of engine ? [engine] : Object.keys(SCENARIOS))
    expect(
      SCENARIOS[each].map((scenario) => scenario.name.split(',')[0]),
      each,
    ).toContain(name);
});
