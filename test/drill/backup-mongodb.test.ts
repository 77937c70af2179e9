import { mongoBackup, mongoRestore } from './data-scenarios.js';
import { drill, useDrillWorld } from './drill.js';

const world = useDrillWorld({ mysql: false, mongo: true, data: true });

drill(world, mongoBackup);
drill(world, mongoRestore);
