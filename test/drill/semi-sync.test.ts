import { drill, useDrillWorld } from './drill.js';
import { semiSyncSwitchover } from './scenarios.js';

drill(useDrillWorld({}), semiSyncSwitchover);
