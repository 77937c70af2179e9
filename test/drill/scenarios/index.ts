/**
 * What the drill runs. A scenario's name begins with that of its runbook. `begin` readies the servers, and returns the
 * check that they are as the run's card says. `pick` chooses the statements at which processes die and connections break.
 */

import { DATA_SCENARIOS } from './data.js';
import { MEMBER_SCENARIOS } from './members.js';
import { MONGO_SCENARIOS } from './mongodb.js';
import { ROLE_SCENARIOS } from './roles.js';
import { SETTING_SCENARIOS } from './settings.js';

export const SCENARIOS = {
  mysql: [...ROLE_SCENARIOS, ...MEMBER_SCENARIOS, ...SETTING_SCENARIOS, ...DATA_SCENARIOS],
  mongodb: MONGO_SCENARIOS,
};
