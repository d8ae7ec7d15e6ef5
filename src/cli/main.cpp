// tfhpc-full: all of tfhpc's commands.
#include "cli/command.hpp"
#include "support/process.hpp"

int main(int argc, char** argv) {
    using namespace tfhpc;
    std::vector<Command> commands{
        init_command(),    survey_command(),    groups_command(), install_command(),
        fetch_command(),   build_command(),     import_command(), apply_command(),
        status_command(),  logs_command(),      cancel_command(), remove_command(),
        promote_command(), prove_command(),     export_command(), modules_command(),
        doctor_command(),  container_command(), check_command(),  explain_command(),
        which_command(),   jobgen_command(),    run_command(),    step_command()};
    commands.push_back(complete_command(commands));
    commands.push_back(manual_command(commands));
    return run_command_line(commands, {argv + 1, argv + argc},
                            this_program().parent_path().parent_path().parent_path());
}
