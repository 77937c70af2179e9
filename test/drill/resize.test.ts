import { drill, useDrillWorld } from './drill.js';
import { resize } from './scenarios.js';

drill(useDrillWorld({}), resize);
