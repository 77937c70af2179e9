import { drill, useDrillWorld } from './drill.js';
import { compact } from './scenarios.js';

drill(useDrillWorld({ mysql: false, mongo: true }), compact);
