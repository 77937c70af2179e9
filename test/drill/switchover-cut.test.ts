import { drill, useDrillWorld } from './drill.js';
import { switchover } from './scenarios.js';

drill(useDrillWorld({}), switchover, ['Temporal killed', 'cut before', 'cut after']);
