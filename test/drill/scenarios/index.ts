import { DATA_SCENARIOS } from './data.js';
import { MEMBER_SCENARIOS } from './members.js';
import { MONGO_SCENARIOS } from './mongodb.js';
import { OWN_SCENARIOS } from './own.js';
import { GALERA_SCENARIOS, PROXYSQL_SCENARIOS } from './proxies.js';
import { REPAIR_SCENARIOS } from './repairs.js';
import { ROLE_SCENARIOS } from './roles.js';
import { SCHEMA_SCENARIOS } from './schema.js';
import { SETTING_SCENARIOS } from './settings.js';

/** By the servers that they run on. */
export const SCENARIOS = {
  mysql: [
    ...ROLE_SCENARIOS,
    ...MEMBER_SCENARIOS,
    ...SETTING_SCENARIOS,
    ...REPAIR_SCENARIOS,
    ...DATA_SCENARIOS,
    ...SCHEMA_SCENARIOS,
    ...OWN_SCENARIOS,
  ],
  mongodb: MONGO_SCENARIOS,
  proxysql: PROXYSQL_SCENARIOS,
  galera: GALERA_SCENARIOS,
};
