// The program that `warpgrind run CAPTURE` starts. All of its work is the core's.

int warpgrindReplay(const char* path);

int main(int count, char** arguments) { return count == 2 ? warpgrindReplay(arguments[1]) : 2; }
