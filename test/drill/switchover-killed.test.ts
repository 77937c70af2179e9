import { drill, useDrillWorld } from './drill.js';
import { switchover } from './scenarios.js';

drill(useDrillWorld({}), switchover, ['worker killed', 'bot killed']);
