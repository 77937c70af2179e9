import { drill, useDrillWorld } from './drill.js';
import { rebuild } from './scenarios.js';

drill(useDrillWorld({}), rebuild);
