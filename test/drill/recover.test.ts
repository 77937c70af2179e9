import { recoverDatabase } from './data-scenarios.js';
import { drill, useDrillWorld } from './drill.js';

const world = useDrillWorld({ data: true });

drill(world, recoverDatabase);
