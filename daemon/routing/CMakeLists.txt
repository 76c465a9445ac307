ibshare_library(routing PUBLIC ibshare_fabric)
