import { drill } from './drill.js';

drill(1);
