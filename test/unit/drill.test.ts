import { expect, test } from 'vitest';
import { builtInRunbooks } from '../../runbooks/registry.js';
import { SCENARIOS } from '../drill/scenarios/index.js';

const { mongodb, ...ofMysql } = SCENARIOS;
const BY_ENGINE = { mongodb, mysql: Object.values(ofMysql).flat() };

test.each(builtInRunbooks)('the drill has a scenario for $name, on each of its engines', ({ name, engine }) => {
  for (const each of engine ? [engine] : Object.keys(BY_ENGINE))
    expect(
      BY_ENGINE[each].map((scenario) => scenario.name.split(',')[0]),
      each,
    ).toContain(name);
});
